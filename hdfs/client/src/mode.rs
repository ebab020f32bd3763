/// A mode as `ls` shows it, such as `drwxrwxrwt`.
pub fn mode_string(is_dir: bool, mode: u16) -> String {
    let bits = "rwxrwxrwx".chars().zip((0..9).rev()).map(|(letter, bit)| match (bit, mode >> bit & 1 == 1) {
        (0, true) if mode & 0o1000 != 0 => 't',
        (0, false) if mode & 0o1000 != 0 => 'T',
        (_, true) => letter,
        (_, false) => '-',
    });
    std::iter::once(if is_dir { 'd' } else { '-' }).chain(bits).collect()
}
