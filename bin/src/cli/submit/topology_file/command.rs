//! A component's command, and whether the files that it names are shipped.

use std::collections::BTreeSet;
use std::path::Path;

use jstorm_worker::spelling::suggest;

use super::item::Item;

const SHELL_OPERATORS: [&str; 9] = ["|", "||", "&", "&&", ";", "<", ">", ">>", "2>&1"];
const SCRIPT_EXTENSIONS: [&str; 8] = ["py", "rb", "js", "mjs", "sh", "pl", "php", "R"];

pub fn words(command: Item<'_>) -> Vec<String> {
    let words = match command.as_word().map(shlex::split) {
        None => command.list().iter().map(Item::word).collect(),
        Some(None) => {
            command.refuse("a quote in the command is never closed");
            return Vec::new();
        }
        Some(Some(words)) => {
            if let Some(operator) =
                words.iter().find(|word| SHELL_OPERATORS.contains(&word.as_str()))
            {
                command.refuse(format!(
                    "no shell runs the command, so {operator} would be an argument; write a script"
                ));
            }
            words
        }
    };
    if words.first().is_none_or(String::is_empty) {
        command.refuse("the command is empty");
    }
    words
}

/// Looks at the program and at the word after its flags. Later words may name what it writes.
pub fn check_files(command: Item<'_>, words: &[String], shipped: &BTreeSet<&str>) {
    let Some((program, arguments)) = words.split_first() else { return };
    let is_script = |word: &str| {
        let extension = Path::new(word).extension().and_then(|extension| extension.to_str());
        !word.contains(char::is_whitespace)
            && extension.is_some_and(|found| SCRIPT_EXTENSIONS.contains(&found))
    };
    if !program.contains('/') && is_script(program) && shipped.contains(program.as_str()) {
        command
            .refuse(format!("{program} is not on the PATH; put its interpreter or ./ before it"));
    }
    let script =
        arguments.iter().find(|word| !word.starts_with('-')).filter(|word| is_script(word));
    let files = Some(program).filter(|program| program.contains('/')).into_iter().chain(script);
    for file in files.filter(|file| !file.starts_with('/')) {
        let name = file.trim_start_matches("./");
        if !shipped.contains(name) {
            let advice =
                if shipped.is_empty() { "it is empty".to_owned() } else { suggest(name, shipped) };
            command.refuse(format!("{name:?} is not in the folder that is shipped; {advice}"));
        }
    }
}
