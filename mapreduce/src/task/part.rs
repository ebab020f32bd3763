//! A task's part files: their names, formats and compression.

use std::io::{self, BufWriter, Write};
use std::sync::Arc;

use heddle_common::{Config, ConfigError};
use heddle_formats::sequence::{self, Grouping, Header};
use heddle_formats::{Codec, Encoder};
use heddle_fs::{CreateOptions, FileSystem, FsPath, WriteFile};
use serde::{Deserialize, Serialize};

use super::Task;
use super::error::{Context, Fault};
use crate::sort::WRITE_CHUNK;
use crate::{Conventions, OutputFormat, settings};

const FOLDER_MODE: u16 = 0o777;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputSpec {
    pub format: OutputFormat,
    pub separator: Vec<u8>,
    pub is_lazy: bool,
    codec: Option<Codec>,
    grouping: Grouping,
}

impl OutputSpec {
    pub fn new(format: Option<OutputFormat>, config: &Config) -> Result<Self, ConfigError> {
        let is_compressed = config.get(&settings::OUTPUT_COMPRESS)?;
        Ok(Self {
            format: format.map_or_else(|| OutputFormat::from_config(config), Ok)?,
            separator: settings::untrimmed(config, &settings::OUTPUT_SEPARATOR).unwrap_or(b"\t").to_vec(),
            is_lazy: config.get(&settings::OUTPUT_LAZY)?,
            codec: is_compressed.then(|| config.get(&settings::OUTPUT_CODEC)).transpose()?,
            grouping: config.get(&settings::OUTPUT_GROUPING)?,
        })
    }
}

/// What the part files of one attempt share.
pub struct Folder {
    pub spec: OutputSpec,
    /// A job without an output folder discards what it writes.
    place: Option<(Arc<dyn FileSystem>, FsPath)>,
    name_ending: String,
}

impl Folder {
    pub fn new(task: Task, dir: Option<&FsPath>) -> Result<Self, Fault> {
        let (job, id) = (&task.container.spec, task.attempt.task);
        let spec = job.parts.clone();
        let suffix = spec.codec.filter(|_| spec.format == OutputFormat::Text).map_or("", Codec::suffix);
        let name_ending = match job.conventions {
            Conventions::Native => format!("-{}-{:05}{suffix}", id.kind.letter(), id.index),
            Conventions::Streaming => format!("-{:05}{suffix}", id.index),
        };
        let dir = dir.filter(|_| spec.format != OutputFormat::Null);
        let place =
            dir.map(|dir| task.container.files.of(dir).map(|files| (files, dir.clone()))).transpose()?;
        Ok(Self { spec, place, name_ending })
    }

    fn create(&self, name: &str) -> Result<Option<(FsPath, Writer)>, Fault> {
        let Some((files, dir)) = &self.place else { return Ok(None) };
        // One at a time, since making the attempt's own folder again would undo its fencing.
        for (end, _) in name.match_indices('/') {
            files.mkdir(&dir.join(&name[..end]), FOLDER_MODE, false)?;
        }
        let path = dir.join(name);
        let file = Counted { file: files.create(&path, CreateOptions::default())?, bytes: 0 };
        let OutputSpec { format, codec, grouping, .. } = &self.spec;
        let buffered = |file| BufWriter::with_capacity(WRITE_CHUNK, file);
        let writer = match (format, codec) {
            (OutputFormat::SequenceFile { key, value }, _) => {
                let header = Header::new(key.clone(), value.clone(), *codec, *grouping);
                Writer::Pairs(sequence::Writer::new(buffered(file), header).into())
            }
            (_, Some(codec)) => {
                Writer::Compressed(codec.encoder(buffered(file)).context(|| writing(&path))?.into())
            }
            (_, None) => Writer::Plain(file),
        };
        Ok(Some((path, writer)))
    }
}

/// Created when it is first written to.
pub struct PartFile {
    name: String,
    is_lazy: bool,
    open: Option<(FsPath, Writer)>,
}

enum Writer {
    Plain(Counted),
    Compressed(Box<Encoder<BufWriter<Counted>>>),
    Pairs(Box<sequence::Writer<BufWriter<Counted>>>),
}

impl PartFile {
    pub fn new(folder: &Folder, base_name: &str, is_lazy: bool) -> Self {
        Self { name: format!("{base_name}{}", folder.name_ending), is_lazy, open: None }
    }

    pub fn write_bytes(&mut self, folder: &Folder, bytes: &[u8]) -> Result<(), Fault> {
        self.write_pair(folder, &[], bytes)
    }

    /// Only a SequenceFile has keys.
    pub fn write_pair(&mut self, folder: &Folder, key: &[u8], value: &[u8]) -> Result<(), Fault> {
        if self.open.is_none() {
            self.open = folder.create(&self.name)?;
        }
        let Some((path, writer)) = &mut self.open else { return Ok(()) };
        let written = match writer {
            Writer::Plain(file) => file.write_all(value),
            Writer::Compressed(encoder) => encoder.write_all(value),
            Writer::Pairs(pairs) => pairs.append(key, value),
        };
        written.context(|| writing(path))
    }

    /// Makes the file durable, and returns its length.
    pub fn close(self, folder: &Folder) -> Result<u64, Fault> {
        let open = if self.open.is_none() && !self.is_lazy { folder.create(&self.name)? } else { self.open };
        let Some((path, writer)) = open else { return Ok(0) };
        let unbuffered = |file: BufWriter<Counted>| file.into_inner().map_err(io::IntoInnerError::into_error);
        let finished = match writer {
            Writer::Plain(file) => Ok(file),
            Writer::Compressed(encoder) => encoder.finish().and_then(unbuffered),
            Writer::Pairs(pairs) => pairs.finish().and_then(unbuffered),
        };
        let Counted { file, bytes } = finished.context(|| writing(&path))?;
        file.close()?;
        Ok(bytes)
    }
}

fn writing(path: &FsPath) -> String {
    format!("write {path}")
}

struct Counted {
    file: Box<dyn WriteFile>,
    bytes: u64,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes).inspect(|written| self.bytes += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}
