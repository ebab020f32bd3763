//! The mapper and reducer API and the task runtime.
