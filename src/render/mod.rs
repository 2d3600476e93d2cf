//! Layers, parameters and a table of scopes in; objects ready to send out.
//!
//! `read` takes each object in turn, as it is decrypted (`decrypt`), built and overridden (`input`). It substitutes in it
//! (`substitute`, with `expand` and `parameters`), refuses what is still encrypted (`ciphertext`), tidies it (`normalise`)
//! and keeps it as compact JSON in a `Draft`. The caller looks up the
//! scopes of the draft's kinds, and `Draft::place` then gives each object its namespace and identity, and drops its `nulls`.

mod ciphertext;
mod compressed;
mod decrypt;
mod draft;
mod expand;
mod identity;
mod input;
mod left;
mod lint;
mod mask;
mod normalise;
mod nulls;
mod object;
mod options;
mod parameters;
mod place;
mod redact;
mod scopes;
mod substitute;
#[cfg(test)]
mod tests;

pub use compressed::Compressed;
pub use draft::{Draft, read};
pub use left::LeftPlaceholders;
pub use lint::{Findings, lint};
pub use mask::mask_former;
pub use object::{Object, Rendered, containers};
pub use options::{InvalidUnpack, Options};
pub use parameters::{Mode, Origin, Supplied, is_respelling};
pub use redact::Redactor;
pub use scopes::Scopes;
