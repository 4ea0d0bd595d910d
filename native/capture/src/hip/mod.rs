//! What each recorded HIP call becomes.
