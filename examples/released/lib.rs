#![doc = include_str!("snippets.md")]
