//! Decides whether two outputs say the same.

use std::collections::BTreeMap;

/// The same for any order of lines, since the sides choose their own numbers of reducers.
///
/// Java's job turns invalid UTF-8 into U+FFFD, and so merges words that Heddle keeps apart. The same is
/// done here to exactly those words.
pub fn word_counts(output: &[u8]) -> blake3::Hash {
    let text = String::from_utf8_lossy(output);
    let (replaced, mut lines): (Vec<&str>, Vec<&str>) =
        text.split_terminator('\n').partition(|line| line.contains('\u{fffd}'));
    let mut merged = BTreeMap::<&str, u64>::new();
    for (word, count) in replaced.iter().map(|line| line.rsplit_once('\t').expect("a word and its count")) {
        *merged.entry(word).or_default() += count.parse::<u64>().expect("a count");
    }
    assert!(!lines.is_empty(), "no word was counted");
    lines.sort_unstable();
    blake3::hash(format!("{}{merged:?}", lines.join("\n")).as_bytes())
}
