//! The constants of `java.io.ObjectStreamConstants`.

pub const HEADER: [u8; 4] = [0xac, 0xed, 0, 5];

pub const NULL: u8 = 0x70;
pub const REFERENCE: u8 = 0x71;
pub const CLASS_DESCRIPTOR: u8 = 0x72;
pub const OBJECT: u8 = 0x73;
pub const STRING: u8 = 0x74;
pub const ARRAY: u8 = 0x75;
pub const BLOCK: u8 = 0x77;
pub const END_OF_BLOCKS: u8 = 0x78;
pub const LONG_BLOCK: u8 = 0x7a;
pub const LONG_STRING: u8 = 0x7c;
pub const ENUM: u8 = 0x7e;

pub const FIRST_HANDLE: u32 = 0x7e_0000;

pub const HAS_WRITE_METHOD: u8 = 0x01;
pub const SERIALIZABLE: u8 = 0x02;
pub const IS_ENUM: u8 = 0x10;
