package jstorm.bridge;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Decodes what {@link ValueWriter} wrote. */
final class ValueReader {
    private final KryoValues kryo;
    private byte[] bytes;
    private int position;

    ValueReader(KryoValues kryo) {
        this.kryo = kryo;
    }

    void seek(byte[] batch, int at) {
        if (bytes != batch) {
            bytes = batch;
        }
        position = at;
    }

    int readInt() {
        int at = position;
        position += 4;
        return (bytes[at] & 0xff) | (bytes[at + 1] & 0xff) << 8 | (bytes[at + 2] & 0xff) << 16 | bytes[at + 3] << 24;
    }

    long readLong() {
        return (readInt() & 0xffffffffL) | (long) readInt() << 32;
    }

    long[] readLongs(int count) {
        long[] longs = new long[checked(count)];
        for (int i = 0; i < count; i++) {
            longs[i] = readLong();
        }
        return longs;
    }

    int readVarint() {
        int value = 0;
        for (int shift = 0; ; shift += 7) {
            byte next = bytes[position++];
            value |= (next & 0x7f) << shift;
            if (next >= 0) {
                return value;
            }
        }
    }

    String readText() {
        int length = readVarint();
        position += length;
        return new String(bytes, position - length, length, StandardCharsets.UTF_8);
    }

    List<Object> readValues() throws IOException {
        if (bytes[position] == 1 && bytes[position + 1] == Tag.JAVA_TUPLE) {
            position += 2;
            return kryo.readTuple(readBytes());
        }
        return readList();
    }

    private List<Object> readList() throws IOException {
        int count = checked(readVarint());
        List<Object> values = new ArrayList<>(count);
        for (int i = 0; i < count; i++) {
            byte tag = bytes[position++];
            values.add(tag == Tag.ASCII ? readAscii() : read(tag));
        }
        return values;
    }

    private Object read(byte tag) throws IOException {
        switch (tag) {
            case Tag.NULL: return null;
            case Tag.FALSE: return false;
            case Tag.TRUE: return true;
            case Tag.BYTE: return bytes[position++];
            case Tag.SHORT: return readShort();
            case Tag.INT: return readInt();
            case Tag.LONG: return readLong();
            case Tag.FLOAT: return Float.intBitsToFloat(readInt());
            case Tag.DOUBLE: return Double.longBitsToDouble(readLong());
            case Tag.CHAR: return (char) readShort();
            case Tag.TEXT: return readText();
            case Tag.ASCII: return readAscii();
            case Tag.BYTES: return readBytes();
            case Tag.LIST: return readList();
            case Tag.MAP: return readMap();
            case Tag.JAVA: return kryo.read(readBytes());
            default: throw new IOException("unknown tag " + tag);
        }
    }

    /** This constructor only widens bytes, which is right for ASCII and several times faster on Java 8. */
    @SuppressWarnings("deprecation")
    private String readAscii() {
        int length = readVarint();
        position += length;
        return new String(bytes, 0, position - length, length);
    }

    private short readShort() {
        position += 2;
        return (short) ((bytes[position - 2] & 0xff) | bytes[position - 1] << 8);
    }

    private byte[] readBytes() {
        int length = checked(readVarint());
        position += length;
        return Arrays.copyOfRange(bytes, position - length, position);
    }

    private Map<Object, Object> readMap() throws IOException {
        Map<Object, Object> map = new HashMap<>();
        for (int left = readVarint(); left > 0; left--) {
            map.put(read(bytes[position++]), read(bytes[position++]));
        }
        return map;
    }

    /** Nothing is allocated for more elements than there are bytes. */
    private int checked(int count) {
        if (count < 0 || count > bytes.length - position) {
            throw new IllegalArgumentException("a length of " + count + " runs past the end of the batch");
        }
        return count;
    }
}
