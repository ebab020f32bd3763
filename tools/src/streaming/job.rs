//! The job that carries pairs to and from the stages.

use heddle_common::ConfigError;
use heddle_job::settings::{INPUT_FORMAT, REDUCERS};
use heddle_job::{
    Config, Datum, Emit, Input, Job, Output, Record, Reporter, TaskContext, TaskKind, TaskResult, Values,
};
use serde::{Deserialize, Serialize};

use super::aggregate::Aggregate;
use super::child::Child;
use super::options::Options;
use super::protocol::Protocol;
use super::route::{Route, Value};
use super::script::{Script, Workplace};
use super::settings::IGNORES_KEY;
use super::shuffle::Shuffle;
use super::stages::{Marks, Role, Stage, class_name};

#[derive(Serialize, Deserialize)]
pub struct Streaming {
    mapper: Stage,
    combiner: Stage,
    reducer: Stage,
    input_key: InputKey,
    ignores_input_key: bool,
    route: Route,
    variables: Vec<(String, String)>,
    #[serde(skip)]
    task: Task,
}

/// Where a record's key comes from.
#[derive(Serialize, Deserialize)]
enum InputKey {
    Offset,
    Own,
    Marked(Marks),
}

#[derive(Default)]
struct Task {
    child: Option<Child>,
    place: Option<Workplace>,
    input_scratch: Vec<u8>,
    output_scratch: Vec<u8>,
}

impl Streaming {
    /// Adds to `config` what follows from the options.
    pub(super) fn new(options: &Options, config: &mut Config) -> Result<Self, ConfigError> {
        let has_reducers = config.get(&REDUCERS)? != Some(0);
        let stage = |role, command: &Option<String>| {
            Stage::new(role, command.as_deref().filter(|_| has_reducers || role == Role::Mapper), config)
        };
        let (mut mapper, mut reducer) =
            (stage(Role::Mapper, &options.mapper)?, stage(Role::Reducer, &options.reducer)?);
        let mut combiner = match reducer {
            Stage::Aggregate => Stage::Aggregate,
            _ => stage(Role::Combiner, &options.combiner)?,
        };
        let input = Input::from_config(config)?;
        let input_key = match (&options.input_reader, &input) {
            (Some(spec), _) => InputKey::Marked(Marks::parse(spec)?),
            (None, Input::KeyValue(_) | Input::SequenceFile | Input::SequenceFileAsText) => InputKey::Own,
            (None, _) => InputKey::Offset,
        };
        let has_offsets = matches!(input_key, InputKey::Offset);
        let reads_text = !matches!(input, Input::SequenceFile | Input::Fixed(_));
        let shuffles_text = match &mapper {
            Stage::Script(script) => !matches!(script.output, Protocol::RawBytes { .. }),
            _ => reads_text,
        };
        mapper.expect_text([reads_text && !has_offsets, reads_text]);
        combiner.expect_text([shuffles_text; 2]);
        reducer.expect_text([shuffles_text; 2]);
        let is_plain_text =
            has_offsets && class_name(&config.get(&INPUT_FORMAT)?).eq_ignore_ascii_case("TextInputFormat");
        let ignores_input_key = match &mapper {
            Stage::Script(Script { input: Protocol::Text { .. }, .. }) => {
                config.get(&IGNORES_KEY)?.unwrap_or(is_plain_text)
            }
            Stage::Selection(_) => is_plain_text,
            _ => false,
        };
        let has_offset_keys = has_offsets && matches!(mapper, Stage::Identity);
        let shuffle = has_reducers.then(|| Shuffle::new(config, has_offset_keys)).transpose()?;
        let route =
            Route::new(shuffle, if matches!(reducer, Stage::Identity) { &mapper } else { &reducer }, config)?;
        config.set("mapreduce.input.fileinputformat.inputdir", options.inputs.join(","));
        let variables = options.variables.clone();
        Ok(Self {
            mapper,
            combiner,
            reducer,
            input_key,
            ignores_input_key,
            route,
            variables,
            task: Task::default(),
        })
    }
}

impl Job for Streaming {
    type Key<'a> = &'a [u8];
    type Value<'a> = Value<'a>;

    fn input(&self) -> Input {
        match &self.input_key {
            InputKey::Marked(marks) => Input::Delimited(marks.end.clone()),
            InputKey::Offset | InputKey::Own => Input::Lines,
        }
    }

    /// A script starts with its first record, since this also runs for a combiner and before a shuffle.
    fn set_up(&mut self, task: &TaskContext) -> TaskResult {
        let stages =
            if task.kind == TaskKind::Map { [&self.mapper, &self.combiner] } else { [&self.reducer; 2] };
        if stages.iter().any(|stage| matches!(stage, Stage::Script(_))) {
            self.task.place = Some(Workplace::new(task, &self.variables)?);
        }
        Ok(())
    }

    #[inline]
    fn map(&mut self, record: Record, out: &mut impl Emit<Self>) -> TaskResult {
        let Task { child, place, input_scratch: scratch, output_scratch, .. } = &mut self.task;
        let (key, value) = match &self.input_key {
            InputKey::Marked(marks) => {
                match marks.record(&record, scratch).filter(|_| record.has_delimiter()) {
                    Some(marked) => (marked, &[][..]),
                    None => return Ok(()),
                }
            }
            InputKey::Offset if !self.ignores_input_key => {
                scratch.clear();
                match &self.mapper {
                    Stage::Script(Script { input: Protocol::RawBytes { .. }, .. }) => {
                        scratch.extend(record.offset().to_be_bytes())
                    }
                    _ => record.offset().write_text(scratch),
                }
                (&scratch[..], record.bytes())
            }
            InputKey::Offset | InputKey::Own => (record.key(), record.bytes()),
        };
        let key = Some(key).filter(|_| !self.ignores_input_key);
        let mut emit = self.route.emitter(output_scratch, out);
        match &self.mapper {
            Stage::Script(script) => running(child, script, place)?.send(key, value, &mut emit),
            Stage::Selection(selection) => {
                let mut chosen =
                    selection.select(&[key.unwrap_or_default(), value].concat()).into_iter().flatten();
                emit(&chosen.next().unwrap_or_default(), &chosen.next().unwrap_or_default())
            }
            Stage::Identity | Stage::Aggregate => emit(key.unwrap_or_default(), value),
        }
    }

    fn finish_map(&mut self, out: &mut impl Emit<Self>) -> TaskResult {
        let Stage::Script(script) = &self.mapper else { return Ok(()) };
        let child = self.task.child.take().map_or_else(|| start(script, &self.task.place), Ok)?;
        child.finish(&mut self.route.emitter(&mut self.task.output_scratch, out))
    }

    #[inline]
    fn combines_sorted(&self) -> bool {
        !matches!(self.combiner, Stage::Identity)
    }

    fn combine_sorted<'a>(
        &mut self,
        pairs: impl Iterator<Item = (&'a [u8], Value<'a>)>,
        out: &mut impl Emit<Self>,
    ) -> TaskResult {
        let mut pairs = pairs.map(|(key, value)| (self.route.unwrap(key), value.bytes())).peekable();
        let mut emit = self.route.emitter(&mut self.task.output_scratch, out);
        if let Stage::Script(script) = &self.combiner {
            // The task's progress is the mapper's.
            let mut child = Child::start(script, workplace(&self.task.place), Reporter::default())?;
            pairs.try_for_each(|(key, value)| child.send(Some(key), value, &mut emit))?;
            return child.finish(&mut emit);
        }
        while let Some(&(key, _)) = pairs.peek() {
            let (mut aggregate, _) = Aggregate::of_key(key)?;
            while let Some((_, value)) = pairs.next_if(|(next, _)| *next == key) {
                aggregate.add(key, value)?;
            }
            aggregate.combined().iter().try_for_each(|value| emit(key, value))?;
        }
        Ok(())
    }

    #[inline]
    fn partition(&self, key: &&[u8], reducers: u32) -> Option<u32> {
        self.route.shuffle.as_ref()?.partition(key, reducers)
    }

    fn reduce(&mut self, key: &[u8], values: &mut Values<Self>, out: &mut Output) -> TaskResult {
        let Task { child, place, output_scratch, .. } = &mut self.task;
        let (key, mut values) = (self.route.unwrap(key), values.map(Value::bytes));
        match &self.reducer {
            Stage::Identity => {
                values.try_for_each(|value| self.route.writer(output_scratch, out)(key, value))
            }
            Stage::Script(script) => {
                let (child, mut write) =
                    (running(child, script, place)?, self.route.writer(output_scratch, out));
                values.try_for_each(|value| child.send(Some(key), value, &mut write))
            }
            Stage::Selection(selection) => {
                for value in values {
                    match &selection.select(&[key, &selection.separator, value].concat()) {
                        [Some(key), Some(value)] => out.write(&key[..], &value[..]),
                        [Some(only), None] | [None, Some(only)] => out.write(&only[..], ()),
                        [None, None] => {}
                    }
                }
                Ok(())
            }
            Stage::Aggregate => {
                let (mut aggregate, name) = Aggregate::of_key(key)?;
                values.try_for_each(|value| aggregate.add(key, value))?;
                out.write(name, &aggregate.report()[..]);
                Ok(())
            }
        }
    }

    fn finish_reduce(&mut self, out: &mut Output) -> TaskResult {
        match (&self.reducer, self.task.child.take()) {
            (_, Some(child)) => child.finish(&mut self.route.writer(&mut self.task.output_scratch, out)),
            // As in Hadoop, a reducer that has no input runs, but its output is dropped.
            (Stage::Script(script), None) => {
                start(script, &self.task.place)?.finish(&mut |_: &[u8], _: &[u8]| Ok(()))
            }
            (_, None) => Ok(()),
        }
    }

    #[inline]
    fn write(key: &[u8], value: Value, out: &mut Output) {
        match value.0 {
            Some(value) => out.write(key, value),
            None => out.write(key, ()),
        }
    }
}

fn workplace(place: &Option<Workplace>) -> &Workplace {
    place.as_ref().expect("`set_up` has made it for any task with a script")
}

#[cold]
fn start(script: &Script, place: &Option<Workplace>) -> TaskResult<Child> {
    Child::start(script, workplace(place), workplace(place).reporter.clone())
}

#[inline]
fn running<'a>(
    child: &'a mut Option<Child>,
    script: &Script,
    place: &Option<Workplace>,
) -> TaskResult<&'a mut Child> {
    match child {
        Some(child) => Ok(child),
        None => Ok(child.insert(start(script, place)?)),
    }
}
