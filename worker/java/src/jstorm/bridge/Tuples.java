package jstorm.bridge;

/** The tuples of one batch. */
abstract class Tuples {
    /** Null after the last. */
    abstract BridgeTuple next();
}
