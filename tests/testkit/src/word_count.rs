//! Drives the word-count example and checks what it counted.

use std::collections::HashMap;
use std::fs;
use std::ops::Deref;
use std::path::PathBuf;

use crate::{Cluster, Reports, Sandbox, topology_jar, wait_until};

/// One run of `examples/word-count` over generated sentences. Its counters are `emitted`, `acked`,
/// `failed`, `words` and `closed`.
pub struct WordCount {
    pub name: String,
    sentences: Vec<String>,
    reports: Reports,
}

impl Deref for WordCount {
    type Target = Reports;

    fn deref(&self) -> &Reports {
        &self.reports
    }
}

impl WordCount {
    pub const CLASS: &str = "example.WordCount";
    pub const WORDS_PER_SENTENCE: u64 = 10;
    const VOCABULARY: f64 = 50_000.0;

    pub fn jar() -> PathBuf {
        topology_jar("examples/word-count")
    }

    pub fn new(cluster: &Cluster, name: &str, sentence_count: usize) -> WordCount {
        Self::in_sandbox(cluster.sandbox(), name, sentence_count)
    }

    /// Writes sentences of ten short words, skewed over 50,000. A rare word is not ASCII.
    pub fn in_sandbox(sandbox: &Sandbox, name: &str, sentence_count: usize) -> WordCount {
        let mut dice = fastrand::Rng::with_seed(7);
        let mut word = || match Self::VOCABULARY.powf(dice.f64()) as u32 {
            1000 => "词语🦀".to_owned(),
            rank => format!("w{rank}"),
        };
        let mut sentence =
            || (0..Self::WORDS_PER_SENTENCE).map(|_| word()).collect::<Vec<_>>().join(" ");
        let sentences: Vec<_> = (0..sentence_count).map(|_| sentence()).collect();
        let reports = Reports::new(sandbox, name);
        fs::write(reports.folder.join("text"), sentences.join("\n")).unwrap();
        WordCount { name: name.to_owned(), sentences, reports }
    }

    /// The arguments after the class name; `options` are the example's own, such as `workers=2`.
    pub fn arguments(&self, options: &[&str]) -> Vec<String> {
        let out = self.folder.display();
        let own = [self.name.clone(), format!("file={out}/text"), format!("out={out}")];
        own.into_iter().chain(options.iter().map(|option| option.to_string())).collect()
    }

    #[track_caller]
    pub fn submit(&self, cluster: &Cluster, options: &[&str]) {
        let arguments = self.arguments(options);
        let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
        cluster.submit(&Self::jar(), Self::CLASS, &arguments).ok();
    }

    /// Waits for the end of the stream, kills the topology, and asserts that every word was
    /// counted once by one task and, if `acked`, every id acked once.
    #[track_caller]
    pub fn finish_and_check(&self, cluster: &Cluster, acked: bool) {
        self.finish_with(|| cluster.kill(&self.name), acked);
    }

    /// As [`Self::finish_and_check`], on whatever `kill` ends.
    #[track_caller]
    pub fn finish_with(&self, kill: impl FnOnce(), acked: bool) {
        wait_until("the spout to run out", || self.total("exhausted") == 1);
        wait_until("every word to be counted and acked", || {
            let emitted = self.total("emitted");
            self.total("words") >= emitted * Self::WORDS_PER_SENTENCE
                && (!acked || self.total("acked") >= emitted)
        });
        kill();
        wait_until("close and both cleanups to run", || self.total("closed") == 3);

        let emitted = self.total("emitted");
        let acks = if acked { [emitted, emitted * (emitted - 1) / 2, 0] } else { [0; 3] };
        assert_eq!(["acked", "acked_id_sum", "failed"].map(|counter| self.total(counter)), acks);
        let mut counted = HashMap::new();
        for (word, count) in self.tables("counts").into_iter().flatten() {
            assert!(counted.insert(word.clone(), count).is_none(), "two tasks counted {word}");
        }
        let expected = self.expected_counts(emitted);
        for (word, count) in &expected {
            assert_eq!(counted.get(*word), Some(count), "the count of {word}");
        }
        assert_eq!(counted.len(), expected.len());
    }

    fn expected_counts(&self, emitted: u64) -> HashMap<&str, u64> {
        let length = self.sentences.len() as u64;
        let mut counts = HashMap::new();
        for (sentence, index) in self.sentences.iter().zip(0..emitted) {
            for word in sentence.split(' ') {
                *counts.entry(word).or_default() += (emitted - index).div_ceil(length);
            }
        }
        counts
    }
}
