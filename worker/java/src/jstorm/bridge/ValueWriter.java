package jstorm.bridge;

import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.RandomAccess;

/** Encodes values into a growing array. */
final class ValueWriter {
    private static final int TUPLE_BYTES_MAX = 128 << 20;
    private static final byte[] EMPTY = {};

    /** Null when the reader is not Java. */
    private final KryoValues kryo;
    private byte[] bytes = EMPTY;
    /** The same array, set only once all earlier bytes have been copied into it. */
    private volatile byte[] visible = EMPTY;
    private int position;

    ValueWriter(KryoValues kryo) {
        this.kryo = kryo;
    }

    byte[] visibleBytes() {
        return visible;
    }

    /** Lets go of the room that a large tuple needed. */
    void shrinkBeyond(int limit) {
        if (bytes.length > limit) {
            visible = bytes = EMPTY;
        }
    }

    void beginTuple(int start) {
        position = start;
        reserve(4);
        position += 4;
    }

    /** Fills in the tuple's size, and returns where it ends. */
    int endTuple(int start) {
        int size = position - start - 4;
        if (size > TUPLE_BYTES_MAX) {
            throw tooLarge();
        }
        putInt(start, size);
        return position;
    }

    void writeValues(List<Object> values) {
        if (kryo != null && kryo.takesWholeTuples()) {
            writeVarint(1);
            writeTag(Tag.JAVA_TUPLE);
            writeBytes(kryo.writeTuple(values));
            return;
        }
        int count = values.size();
        writeVarint(count);
        if (values instanceof RandomAccess) {
            for (int i = 0; i < count; i++) {
                write(values.get(i), 0);
            }
        } else {
            values.forEach(value -> write(value, 0));
        }
    }

    void writeVarint(int value) {
        reserve(5);
        for (; value >= 0x80; value >>>= 7) {
            bytes[position++] = (byte) (value | 0x80);
        }
        bytes[position++] = (byte) value;
    }

    void writeLong(long value) {
        reserve(8);
        putInt(position, (int) value);
        putInt(position + 4, (int) (value >>> 32));
        position += 8;
    }

    void writeText(String text) {
        writeBytes(text.getBytes(StandardCharsets.UTF_8));
    }

    private void write(Object value, int depth) {
        if (value instanceof String) {
            writeString((String) value);
        } else if (value instanceof Long) {
            writeTag(Tag.LONG);
            writeLong((Long) value);
        } else if (value instanceof Integer) {
            writeSmall(Tag.INT, (Integer) value, 4);
        } else {
            writeOther(value, depth);
        }
    }

    private void writeOther(Object value, int depth) {
        if (value == null) {
            writeTag(Tag.NULL);
        } else if (value instanceof Double) {
            writeTag(Tag.DOUBLE);
            writeLong(Double.doubleToRawLongBits((Double) value));
        } else if (value instanceof Boolean) {
            writeTag((Boolean) value ? Tag.TRUE : Tag.FALSE);
        } else if (value instanceof byte[]) {
            writeTag(Tag.BYTES);
            writeBytes((byte[]) value);
        } else if (value instanceof Float) {
            writeSmall(Tag.FLOAT, Float.floatToRawIntBits((Float) value), 4);
        } else if (value instanceof Short) {
            writeSmall(Tag.SHORT, (Short) value, 2);
        } else if (value instanceof Byte) {
            writeSmall(Tag.BYTE, (Byte) value, 1);
        } else if (value instanceof Character) {
            writeSmall(Tag.CHAR, (Character) value, 2);
        } else if (depth < Tag.DEPTH_MAX && (kryo == null ? value instanceof Collection : value.getClass() == ArrayList.class)) {
            writeTag(Tag.LIST);
            writeVarint(((Collection<?>) value).size());
            for (Object element : (Collection<?>) value) {
                write(element, depth + 1);
            }
        } else if (depth < Tag.DEPTH_MAX && (kryo == null ? value instanceof Map : value.getClass() == HashMap.class)) {
            writeTag(Tag.MAP);
            writeVarint(((Map<?, ?>) value).size());
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
                write(entry.getKey(), depth + 1);
                write(entry.getValue(), depth + 1);
            }
        } else {
            writeJava(value);
        }
    }

    private void writeJava(Object value) {
        if (kryo == null) {
            throw new IllegalArgumentException("only a Java task can receive a " + value.getClass().getName()
                    + "; send text, numbers, booleans, bytes, or lists and maps of those, at most " + Tag.DEPTH_MAX + " deep");
        }
        byte[] encoded = kryo.write(value);
        writeTag(Tag.JAVA);
        writeBytes(encoded);
    }

    private void writeString(String text) {
        int start = position;
        int length = text.length();
        writeTag(Tag.ASCII);
        writeVarint(length);
        reserve(length);
        byte[] into = bytes;
        int at = position;
        for (int i = 0; i < length; i++) {
            char unit = text.charAt(i);
            if (unit >= 0x80) {
                position = start;
                writeUnicode(text);
                return;
            }
            into[at + i] = (byte) unit;
        }
        position = at + length;
    }

    /** UTF-8 cannot hold half a surrogate pair, but Kryo can. */
    private void writeUnicode(String text) {
        for (int i = 0; kryo != null && i < text.length(); i++) {
            if (Character.isSurrogate(text.charAt(i)) && text.codePointAt(i++) <= Character.MAX_VALUE) {
                writeJava(text);
                return;
            }
        }
        writeTag(Tag.TEXT);
        writeText(text);
    }

    private void writeTag(byte tag) {
        reserve(1);
        bytes[position++] = tag;
    }

    private void writeSmall(byte tag, int value, int width) {
        reserve(5);
        bytes[position] = tag;
        putInt(position + 1, value);
        position += 1 + width;
    }

    private void writeBytes(byte[] value) {
        writeVarint(value.length);
        reserve(value.length);
        System.arraycopy(value, 0, bytes, position, value.length);
        position += value.length;
    }

    private void putInt(int at, int value) {
        bytes[at] = (byte) value;
        bytes[at + 1] = (byte) (value >>> 8);
        bytes[at + 2] = (byte) (value >>> 16);
        bytes[at + 3] = (byte) (value >>> 24);
    }

    private void reserve(int more) {
        if (more > bytes.length - position) {
            grow((long) position + more);
        }
    }

    private void grow(long needed) {
        if (needed > TUPLE_BYTES_MAX + 2 * Lane.BYTES_MAX) {
            throw tooLarge();
        }
        visible = bytes = Arrays.copyOf(bytes, (int) Math.max(needed + 256, 2L * bytes.length));
    }

    private static IllegalArgumentException tooLarge() {
        return new IllegalArgumentException("it is larger than " + (TUPLE_BYTES_MAX >> 20) + " MiB; split it");
    }
}
