//! What a site makes of an artifact: decrypting it, building its kustomizations, and overriding it.

mod sops_files;
