//! Old names of keys, which configuration files and scripts still use.

pub(super) fn current_name(key: &str) -> &str {
    match key {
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
        "mapred.task.timeout" => "mapreduce.task.timeout",
        "mapred.textoutputformat.separator" => "mapreduce.output.textoutputformat.separator",
        current => current,
    }
}
