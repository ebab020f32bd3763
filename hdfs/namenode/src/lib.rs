//! The NameNode: namespace, edit log and block management.
