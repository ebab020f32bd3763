//! Write, submit and watch MapReduce jobs on Heddle.
