//! Old names of keys, which configuration files and scripts still use.

macro_rules! aliases {
    ($($old:literal => $current:literal,)+) => {
        pub(super) fn current_name(key: &str) -> &str {
            match key {
                $($old => $current,)+
                current => current,
            }
        }

        /// The other names of a key.
        pub fn old_names(key: &str) -> impl Iterator<Item = &'static str> {
            const ALIASES: &[(&str, &str)] = &[$(($old, $current)),+];
            ALIASES.iter().filter(move |(_, current)| *current == key).map(|(old, _)| *old)
        }
    };
}

aliases! {
    "fs.default.name" => "fs.defaultFS",
    "dfs.umaskmode" => "fs.permissions.umask-mode",
    "topology.script.file.name" => "net.topology.script.file.name",
    "topology.node.switch.mapping.impl" => "net.topology.node.switch.mapping.impl",
    "dfs.block.size" => "dfs.blocksize",
    "dfs.data.dir" => "dfs.datanode.data.dir",
    "dfs.name.dir" => "dfs.namenode.name.dir",
    "dfs.http.address" => "dfs.namenode.http-address",
    "dfs.permissions" => "dfs.permissions.enabled",
    "dfs.permissions.supergroup" => "dfs.permissions.superusergroup",
    "io.sort.factor" => "mapreduce.task.io.sort.factor",
    "io.sort.mb" => "mapreduce.task.io.sort.mb",
    "mapred.job.name" => "mapreduce.job.name",
    "mapred.job.queue.name" => "mapreduce.job.queuename",
    "mapred.job.map.memory.mb" => "mapreduce.map.memory.mb",
    "mapred.job.reduce.memory.mb" => "mapreduce.reduce.memory.mb",
    "mapred.map.tasks" => "mapreduce.job.maps",
    "mapred.reduce.tasks" => "mapreduce.job.reduces",
    "mapred.map.max.attempts" => "mapreduce.map.maxattempts",
    "mapred.reduce.max.attempts" => "mapreduce.reduce.maxattempts",
    "mapred.min.split.size" => "mapreduce.input.fileinputformat.split.minsize",
    "mapred.max.split.size" => "mapreduce.input.fileinputformat.split.maxsize",
    "mapred.input.dir.recursive" => "mapreduce.input.fileinputformat.input.dir.recursive",
    "mapred.job.priority" => "mapreduce.job.priority",
    "mapred.map.tasks.speculative.execution" => "mapreduce.map.speculative",
    "mapred.reduce.tasks.speculative.execution" => "mapreduce.reduce.speculative",
    "mapred.reduce.slowstart.completed.maps" => "mapreduce.job.reduce.slowstart.completedmaps",
    "mapred.max.tracker.failures" => "mapreduce.job.maxtaskfailures.per.tracker",
    "mapred.task.timeout" => "mapreduce.task.timeout",
    "mapred.textoutputformat.separator" => "mapreduce.output.textoutputformat.separator",
    "mapred.line.input.format.linespermap" => "mapreduce.input.lineinputformat.linespermap",
    "key.value.separator.in.input.line" => "mapreduce.input.keyvaluelinerecordreader.key.value.separator",
    "mapred.output.key.class" => "mapreduce.job.output.key.class",
    "mapred.output.value.class" => "mapreduce.job.output.value.class",
    "mapred.output.compress" => "mapreduce.output.fileoutputformat.compress",
    "mapred.output.compression.codec" => "mapreduce.output.fileoutputformat.compress.codec",
    "mapred.output.compression.type" => "mapreduce.output.fileoutputformat.compress.type",
    "mapred.compress.map.output" => "mapreduce.map.output.compress",
    "mapred.map.output.compression.codec" => "mapreduce.map.output.compress.codec",
    "mapred.job.id" => "mapreduce.job.id",
    "mapred.tip.id" => "mapreduce.task.id",
    "mapred.task.id" => "mapreduce.task.attempt.id",
    "mapred.task.is.map" => "mapreduce.task.ismap",
    "mapred.task.partition" => "mapreduce.task.partition",
    "mapred.work.output.dir" => "mapreduce.task.output.dir",
    "mapred.input.dir" => "mapreduce.input.fileinputformat.inputdir",
    "mapred.output.dir" => "mapreduce.output.fileoutputformat.outputdir",
    "mapred.working.dir" => "mapreduce.job.working.dir",
    "job.local.dir" => "mapreduce.job.local.dir",
    "map.input.file" => "mapreduce.map.input.file",
    "map.input.start" => "mapreduce.map.input.start",
    "map.input.length" => "mapreduce.map.input.length",
    "mapred.cache.files" => "mapreduce.job.cache.files",
    "mapred.cache.archives" => "mapreduce.job.cache.archives",
    "mapred.map.child.env" => "mapreduce.map.env",
    "mapred.reduce.child.env" => "mapreduce.reduce.env",
    "mapred.output.key.comparator.class" => "mapreduce.job.output.key.comparator.class",
    "mapred.output.value.groupfn.class" => "mapreduce.job.output.group.comparator.class",
    "mapred.text.key.comparator.options" => "mapreduce.partition.keycomparator.options",
    "mapred.text.key.partitioner.options" => "mapreduce.partition.keypartitioner.options",
    "map.output.key.field.separator" => "mapreduce.map.output.key.field.separator",
    "mapred.data.field.separator" => "mapreduce.fieldsel.data.field.separator",
    "map.output.key.value.fields.spec" => "mapreduce.fieldsel.map.output.key.value.fields.spec",
    "reduce.output.key.value.fields.spec" => "mapreduce.fieldsel.reduce.output.key.value.fields.spec",
}
