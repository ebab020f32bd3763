use std::marker::PhantomData;

/// A key with its type and default. Declare one with [`settings!`](crate::settings!).
#[derive(Debug)]
pub struct Setting<T> {
    pub key: &'static str,
    pub default: &'static str,
    /// The settings whose defaults this one's variables may name.
    pub(super) tables: &'static [&'static [SettingInfo]],
    value: PhantomData<fn() -> T>,
}

impl<T> Setting<T> {
    #[doc(hidden)]
    pub const fn new(
        key: &'static str,
        default: &'static str,
        tables: &'static [&'static [SettingInfo]],
    ) -> Self {
        Self { key, default, tables, value: PhantomData }
    }

    /// The key with `name` in place of its `<placeholder>`.
    pub fn key_at(&self, name: &str) -> String {
        match around_placeholder(self.key) {
            Some((before, after)) => format!("{before}{name}{after}"),
            None => self.key.to_owned(),
        }
    }
}

/// A setting as the reference page shows it.
#[derive(Debug, Clone, Copy)]
pub struct SettingInfo {
    pub key: &'static str,
    pub default: &'static str,
    pub description: &'static str,
    /// The kind of value, such as "size" or "duration".
    pub kind: &'static str,
}

impl SettingInfo {
    pub(super) fn matches(&self, key: &str) -> bool {
        match around_placeholder(self.key) {
            Some((before, after)) => key.strip_prefix(before).is_some_and(|rest| rest.ends_with(after)),
            None => self.key == key,
        }
    }
}

fn around_placeholder(key: &str) -> Option<(&str, &str)> {
    let (before, rest) = key.split_once('<')?;
    Some((before, rest.split_once('>')?.1))
}

/// Declares a module's settings, each once, and lists them in `ALL` for the reference page.
///
/// A default may name the other settings of its module and those of `heddle_common`. To name another
/// crate's too, begin with `use defaults other_crate::settings::ALL;`.
///
/// ```
/// use heddle_common::config::{ByteSize, Config};
///
/// heddle_common::settings! {
///     /// The size of a new file's blocks.
///     pub BLOCK_SIZE: ByteSize = "dfs.blocksize", "128m";
/// }
/// assert_eq!(Config::new().get(&BLOCK_SIZE).unwrap(), ByteSize(128 << 20));
/// ```
#[macro_export]
macro_rules! settings {
    ($(use defaults $other:path;)*
     $($(#[doc = $doc:literal])+ $vis:vis $name:ident: $type:ty = $key:literal, $default:literal;)+) => {
        $($(#[doc = $doc])+
        $vis const $name: $crate::config::Setting<$type> = $crate::config::Setting::new($key, $default, TABLES);)+

        /// Every setting of this module.
        pub const ALL: &[$crate::config::SettingInfo] = &[$($crate::config::SettingInfo {
            key: $key,
            default: $default,
            description: concat!($($doc),+).trim_ascii(),
            kind: <$type as $crate::config::SettingValue>::KIND,
        }),+];

        const TABLES: &[&[$crate::config::SettingInfo]] = &[ALL $(, $other)*];
    };
}
