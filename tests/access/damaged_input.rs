//! The fuzzer's checks, on seeded damage to its seeds.

use std::panic::catch_unwind;

use fastrand::Rng;

use crate::parsers::PARSERS;

const ROUNDS: u64 = 4000;
/// Lengths that a parser might believe, as fixed numbers and as a varint.
const LENGTHS: [&[u8]; 5] =
    [&[0x7f, 255, 255, 255], &[255; 4], &[0, 0x0f, 0, 0], &[0, 0, 0x0f, 0], &[255, 255, 255, 0x7f]];

fn damage(seeds: &[Vec<u8>], dice: &mut Rng) -> Vec<u8> {
    let mut bytes = dice.choice(seeds).unwrap().clone();
    for _ in 0..dice.usize(1..4) {
        let at = dice.usize(..=bytes.len());
        let donor = dice.choice(seeds).unwrap();
        let piece = &donor[dice.usize(..donor.len())..];
        let piece = &piece[..dice.usize(..=piece.len().min(16))];
        let (removed, added) = match dice.u8(..6) {
            0 => (usize::MAX, Vec::new()),
            1 => (4, dice.choice(LENGTHS).unwrap().to_vec()),
            2 => (0, piece.repeat(dice.usize(..200))),
            3 => (piece.len(), piece.to_vec()),
            4 => (1, vec![dice.u8(..16)]),
            _ => (1, vec![dice.u8(..)]),
        };
        bytes.splice(at..at.saturating_add(removed).min(bytes.len()), added);
    }
    bytes
}

#[test]
fn no_parser_panics_or_believes_a_length() {
    for parser in &PARSERS {
        let (name, seeds) = (parser.name, (parser.seeds)());
        for (number, seed) in seeds.iter().enumerate() {
            assert!(parser.check(seed), "{name} refuses its seed {number}");
        }
        let is_accepted = |round: &u64| {
            let bytes = damage(&seeds, &mut Rng::with_seed(*round));
            catch_unwind(|| parser.check(&bytes))
                .unwrap_or_else(|_| panic!("{name}, seed {round}: {}", bytes.escape_ascii()))
        };
        let accepted = (0..ROUNDS).filter(is_accepted).count() as u64;
        assert!((ROUNDS / 100..ROUNDS).contains(&accepted), "{name} accepted {accepted}");
    }
}

/// Work that grew with the square of the line would not end within any test's deadline.
#[test]
fn the_largest_settings_file_is_read_as_one_line() {
    let yaml = PARSERS.iter().find(|parser| parser.name == "yaml").unwrap();
    assert!(yaml.check(format!("a:\n  [{}]", "b,".repeat(500_000)).as_bytes()));
}
