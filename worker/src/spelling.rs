//! Helps with a mistyped name.

/// Advice for a name that is not among `known`: the nearest, and the rest if that is far off.
pub fn suggest(name: &str, known: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    const LISTED_MAX: usize = 8;
    const COMPARED_CHARS_MAX: usize = 100;
    let folded =
        |text: &str| text.to_lowercase().chars().take(COMPARED_CHARS_MAX).collect::<String>();
    let name = folded(name);
    let distance =
        |known: &str| (strsim::osa_distance(&name, &folded(known)), format!("{known:?}"));
    let mut known: Vec<_> = known.into_iter().map(|known| distance(known.as_ref())).collect();
    known.sort();
    match &known[..] {
        [] => "none is declared".to_owned(),
        [(_, only)] => format!("did you mean {only}?"),
        [(edits, nearest), ..] if *edits <= name.len().div_ceil(3) => {
            format!("did you mean {nearest}?")
        }
        [(_, nearest), others @ ..] => {
            let others: Vec<_> = others.iter().take(LISTED_MAX).map(|(_, name)| &**name).collect();
            format!("did you mean {nearest}, or one of {}?", others.join(", "))
        }
    }
}
