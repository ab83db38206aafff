package jstorm.bridge;

/** The first byte of an encoded value. See docs/worker-protocol.md. */
final class Tag {
    static final byte NULL = 0, FALSE = 1, TRUE = 2, BYTE = 3, SHORT = 4, INT = 5, LONG = 6, FLOAT = 7, DOUBLE = 8, CHAR = 9,
            TEXT = 10, ASCII = 11, BYTES = 12, LIST = 13, MAP = 14, JAVA = 15, JAVA_TUPLE = 16;
    static final int DEPTH_MAX = 64;

    private Tag() {}
}
