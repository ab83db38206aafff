//! Java's `hashCode` for the values that cross languages, so that every language sends a key to
//! the same task and finds a blob in the same bucket.

/// `String.hashCode`, which runs over UTF-16 code units.
#[inline]
pub fn string(text: &str) -> i32 {
    // One pass finds both the hash of ASCII text and whether it is that.
    let (hash, bits) =
        text.bytes().fold((0, 0_u8), |(hash, bits), unit| (step(hash, unit.into()), bits | unit));
    if bits.is_ascii() {
        hash
    } else {
        text.encode_utf16().fold(0, |hash, unit| step(hash, unit.into()))
    }
}

/// `Long.hashCode`.
#[inline]
pub fn long(value: i64) -> i32 {
    (value ^ ((value as u64) >> 32) as i64) as i32
}

/// `Double.hashCode`. Java folds every NaN into one.
pub fn double(value: f64) -> i32 {
    long(if value.is_nan() { 0x7ff8_0000_0000_0000 } else { value.to_bits() as i64 })
}

/// `Float.hashCode`. Java folds every NaN into one.
pub fn float(value: f32) -> i32 {
    if value.is_nan() { 0x7fc0_0000 } else { value.to_bits() as i32 }
}

/// `Boolean.hashCode`.
pub fn boolean(value: bool) -> i32 {
    if value { 1231 } else { 1237 }
}

/// `Arrays.hashCode(byte[])`.
#[inline]
pub fn bytes(value: &[u8]) -> i32 {
    list(value.iter().map(|&byte| (byte as i8).into()))
}

/// `List.hashCode`, given the hash of each element. A null element counts as 0.
#[inline]
pub fn list(elements: impl IntoIterator<Item = i32>) -> i32 {
    elements.into_iter().fold(1, step)
}

/// The entry of a routing table that a hash selects.
#[inline]
pub fn index(hash: i32, table_len: usize) -> usize {
    // The size of the truncated remainder, as in MkFieldsGrouper. With rem_euclid, negative
    // hashes would reach a different task than stock picks.
    (hash.unsigned_abs() % table_len as u32) as usize
}

#[inline]
fn step(hash: i32, next: i32) -> i32 {
    hash.wrapping_mul(31).wrapping_add(next)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_reach_the_task_that_stock_picks() {
        assert_eq!((string("the"), index(string("the"), 12)), (114_801, 9));
        assert_eq!((string("nature"), index(string("nature"), 12)), (-1_052_607_321, 9));
        assert_eq!(index(-7, 12), 7);
        assert_eq!(index(long(-7), 12), 6);
        assert_eq!(index(list([string("the"), string("z")]), 12), 6);
        assert_eq!(index(list([string("nature"), string("z")]), 12), 8);
    }

    #[test]
    fn text_beyond_the_basic_plane_hashes_as_a_surrogate_pair() {
        assert_eq!(string("😀"), 0xD83D * 31 + 0xDE00);
    }
}
