//! Chooses the key ranges of a total order by mapping evenly spaced pieces of the input.

use heddle_common::Config;
use heddle_common::ids::ApplicationId;
use heddle_fs::FileSystems;

use super::LONGEST_RECORD;
use crate::api::datum::encoded;
use crate::api::job::group_of;
use crate::input::{Layout, Reader};
use crate::kind::decode_job;
use crate::task::error::{CurrentRecord, Fault, guard};
use crate::{Emit, Job, JobId, JobKind, JobSpec, Piece, Reporter, Split, TaskContext, TaskError, TaskKind};

const PIECES_PER_REDUCER: u64 = 16;
const MOST_PIECES: u64 = 4096;
const PIECE_BYTES: u64 = 8 << 10;
const RECORDS_PER_PIECE: usize = 128;
const KEYS_PER_PIECE: usize = 128;
/// Any prefix of a key can be a boundary. Keys that share more than this go to one reducer.
const LONGEST_BOUNDARY: usize = 1024;

pub struct Sampler<'a> {
    spec: &'a JobSpec,
    config: &'a Config,
    files: &'a FileSystems,
    /// How many records of the current piece to read.
    records: usize,
    input_buffer: Vec<u8>,
    keys: Keys,
}

/// A uniform sample of the keys emitted for one piece.
struct Keys {
    kept: Vec<Vec<u8>>,
    room: usize,
    emitted: usize,
    random: fastrand::Rng,
    scratch: Vec<u8>,
}

pub fn boundaries(
    kind: &JobKind,
    spec: &JobSpec,
    splits: &[Split],
    config: &Config,
    files: &FileSystems,
) -> Result<Vec<Vec<u8>>, TaskError> {
    let Some(sample) = kind.sample.filter(|_| spec.reducers > 1) else { return Ok(Vec::new()) };
    let keys = Keys {
        kept: Vec::new(),
        room: 0,
        emitted: 0,
        random: fastrand::Rng::with_seed(0),
        scratch: Vec::new(),
    };
    let mut sampler = Sampler { spec, config, files, records: 0, input_buffer: Vec::new(), keys };
    // Each key has the number of emitted keys that it stands for.
    let mut weighted = Vec::new();
    for (piece, count) in samples(spec, splits) {
        (sampler.records, sampler.keys.room) = (count * RECORDS_PER_PIECE, count * KEYS_PER_PIECE);
        guard(std::slice::from_ref(&piece), |current| sample(&mut sampler, &piece, current))?;
        let weight = std::mem::take(&mut sampler.keys.emitted) as f64 / sampler.keys.kept.len() as f64;
        weighted.extend(sampler.keys.kept.drain(..).map(|key| (key, weight)));
    }
    weighted.sort_unstable_by(|(a, _), (b, _)| a.cmp(b));
    let share = weighted.iter().map(|(_, weight)| weight).sum::<f64>() / f64::from(spec.reducers);
    let (mut boundaries, mut passed) = (Vec::new(), 0.0);
    for (key, weight) in weighted {
        if passed >= share * (boundaries.len() + 1) as f64 && boundaries.len() + 1 < spec.reducers as usize {
            boundaries.push(key);
        }
        passed += weight;
    }
    Ok(boundaries)
}

/// The parts of the input to sample, each with the number of pieces that it counts for. That is more than
/// one where a file can be read only from its start.
fn samples(spec: &JobSpec, splits: &[Split]) -> Vec<(Piece, usize)> {
    let pieces = || splits.iter().flat_map(|split| &split.pieces);
    let count = (u64::from(spec.reducers) * PIECES_PER_REDUCER).clamp(64, MOST_PIECES);
    let stride = pieces().map(|piece| piece.length).sum::<u64>().div_ceil(count).max(1);
    let (mut samples, mut passed) = (Vec::new(), 0u64);
    for piece in pieces() {
        let offsets = (passed.next_multiple_of(stride) - passed..piece.length).step_by(stride as usize);
        passed += piece.length;
        let layout = &spec.layouts[piece.input];
        let longest = match *layout {
            Layout::Fixed(len) => PIECE_BYTES.max(len as u64),
            // Its markers are far apart.
            Layout::Sequence { .. } => stride,
            _ => PIECE_BYTES,
        };
        let is_plain = piece.file.as_ref().is_none_or(|file| layout.codec_of(file).is_none());
        if is_plain && layout.can_enter(None) && !layout.is_cut_by_lines() {
            let sample = |offset| {
                let length = longest.min(stride).min(piece.length - offset);
                (Piece { start: piece.start + offset, length, ..piece.clone() }, 1)
            };
            samples.extend(offsets.map(sample));
        } else if let count @ 1.. = offsets.count() {
            samples.push((piece.clone(), count));
        }
    }
    samples
}

pub fn sample_split<J: Job>(
    sampler: &mut Sampler,
    piece: &Piece,
    current: &CurrentRecord,
) -> Result<(), Fault> {
    let Sampler { spec, config, files, .. } = *sampler;
    let mut job = decode_job::<J>(&spec.parameters)?;
    let context = TaskContext {
        kind: TaskKind::Map,
        index: 0,
        attempt: JobId(ApplicationId { cluster_timestamp: 0, id: 0 }).task(TaskKind::Map, 0).attempt(0),
        maps: spec.maps,
        reducers: spec.reducers,
        pieces: std::slice::from_ref(piece),
        config,
        file_systems: files,
        output: spec.output.as_ref(),
        draft_dir: None,
        side_dir: &spec.side_dir,
        scratch_dir: &std::env::temp_dir(),
        longest_record: LONGEST_RECORD,
        reporter: &Reporter::default(),
    };
    job.set_up(&context).map_err(Fault::job)?;
    let mut reader =
        Reader::open(files, &spec.layouts[piece.input], piece, &mut sampler.input_buffer, LONGEST_RECORD)?;
    for _ in 0..sampler.records {
        let Some(record) = reader.next()? else { break };
        current.offset.set(Some(record.offset()));
        job.map(record, &mut sampler.keys).map_err(Fault::job)?;
        current.offset.set(None);
    }
    job.finish_map(&mut sampler.keys).map_err(Fault::job)
}

impl<J: Job> Emit<J> for Keys {
    fn emit(&mut self, key: J::Key<'_>, _: J::Value<'_>) {
        let group = group_of::<J>(encoded(&key, &mut self.scratch));
        let boundary = &group[..group.len().min(LONGEST_BOUNDARY)];
        self.emitted += 1;
        if self.kept.len() < self.room {
            self.kept.push(boundary.to_vec());
        } else if let Some(replaced) = self.kept.get_mut(self.random.usize(..self.emitted)) {
            boundary.clone_into(replaced);
        }
    }

    fn count(&mut self, _: &str, _: &str, _: i64) {}

    fn has_failed(&self) -> bool {
        false
    }
}
