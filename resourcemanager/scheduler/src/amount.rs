//! Arithmetic on resources, and the ways in which configurations write them.

use heddle_yarn::Resource;

pub const NOTHING: Resource = Resource::new(0, 0);
pub const UNLIMITED: Resource = Resource::new(u64::MAX, u64::MAX);

/// Each operation treats memory and vcores apart, and saturates.
pub trait Arithmetic: Sized {
    fn combine(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self;

    /// Memory, then vcores.
    fn parts(self) -> [f64; 2];

    fn plus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_add)
    }

    fn minus(self, other: Self) -> Self {
        self.combine(other, u64::saturating_sub)
    }

    fn at_most(self, other: Self) -> Self {
        self.combine(other, u64::min)
    }

    fn at_least(self, other: Self) -> Self {
        self.combine(other, u64::max)
    }

    fn rounded_up(self, step: Self) -> Self {
        self.combine(step, |amount, step| amount.div_ceil(step).saturating_mul(step))
    }

    /// Rounds down.
    fn times(self, factor: f64) -> Resource {
        whole(self.parts().map(|part| part * factor))
    }
}

impl Arithmetic for Resource {
    fn combine(self, other: Self, operation: impl Fn(u64, u64) -> u64) -> Self {
        Self::new(operation(self.memory_mb, other.memory_mb), operation(self.vcores, other.vcores))
    }

    fn parts(self) -> [f64; 2] {
        [self.memory_mb as f64, self.vcores as f64]
    }
}

/// Rounds down, but not for a rounding error: 30% of 10 is 3.
pub fn whole([memory_mb, vcores]: [f64; 2]) -> Resource {
    Resource::new((memory_mb + 1e-6) as u64, (vcores + 1e-6) as u64)
}

/// Rounds up, but not for a rounding error.
pub fn whole_or_more(parts: [f64; 2]) -> Resource {
    whole(parts.map(|part| (part - 1e-6).ceil()))
}

/// An amount or a limit for a message, without the parts that are unlimited.
pub fn in_words(Resource { memory_mb, vcores }: Resource) -> String {
    let vcores_in_words = format!("{vcores} vcore{}", if vcores == 1 { "" } else { "s" });
    match (memory_mb < Resource::MAX.memory_mb, vcores < Resource::MAX.vcores) {
        (_, false) => format!("{memory_mb} MB"),
        (false, true) => vcores_in_words,
        (true, true) => format!("{memory_mb} MB and {vcores_in_words}"),
    }
}

/// `part / whole`, or 0 of nothing.
pub fn ratio(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// A configured amount of memory or of vcores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Portion {
    Absolute(f64),
    Percent(f64),
    Weight(f64),
}

/// Memory, then vcores.
pub type Portions = [Portion; 2];

pub const NONE: Portions = [Portion::Percent(0.0); 2];
pub const ALL: Portions = [Portion::Percent(100.0); 2];

impl Portion {
    /// Parses `12`, `12%` or `12w`.
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let number = |digits: &str| digits.trim().parse().ok().filter(|number| (0.0..1e15).contains(number));
        match (text.strip_suffix('%'), text.strip_suffix(['w', 'W'])) {
            (Some(digits), _) => number(digits).map(Self::Percent),
            (_, Some(digits)) => number(digits).map(Self::Weight),
            _ => number(text).map(Self::Absolute),
        }
    }

    /// A weight means nothing without siblings, so it stands for the whole.
    pub fn of(self, whole: f64) -> f64 {
        match self {
            Self::Absolute(amount) => amount,
            Self::Percent(percent) => whole * percent / 100.0,
            Self::Weight(_) => whole,
        }
    }
}

pub fn portions_of(portions: Portions, total: Resource) -> Resource {
    whole([0, 1].map(|part| portions[part].of(total.parts()[part])))
}

/// The absolute parts of `portions`, with no limit in place of the others.
pub fn fixed_limit(portions: Portions) -> Resource {
    whole(portions.map(|portion| if let Portion::Absolute(amount) = portion { amount } else { f64::MAX }))
}

/// Parses `memory-mb=4096, vcores=2`. Other resources are passed over, and `missing` stands for those
/// that are not named.
pub fn parse_named(text: &str, missing: Portions) -> Option<Portions> {
    let mut portions = missing;
    for assignment in text.split(',').filter(|assignment| !assignment.trim().is_empty()) {
        let (name, value) = assignment.split_once('=')?;
        match name.trim().to_ascii_lowercase().as_str() {
            "memory" | "memory-mb" => portions[0] = parse_memory(value)?,
            "vcores" => portions[1] = Portion::parse(value)?,
            _ => {}
        }
    }
    Some(portions)
}

fn parse_memory(text: &str) -> Option<Portion> {
    const MIB: f64 = 1_048_576.0;
    const UNITS_MB: [(&str, f64); 6] =
        [("mi", 1.0), ("gi", 1024.0), ("ti", MIB), ("m", 1e6 / MIB), ("g", 1e9 / MIB), ("t", 1e12 / MIB)];
    let text = text.trim().to_ascii_lowercase();
    match UNITS_MB.iter().find_map(|(unit, mb)| Some((Portion::parse(text.strip_suffix(unit)?), mb))) {
        Some((Some(Portion::Absolute(count)), mb)) => Some(Portion::Absolute((count * mb).floor())),
        Some(_) => None,
        None => Portion::parse(&text),
    }
}
