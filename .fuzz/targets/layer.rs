//! Any bytes as a layer, and any entries as the layers of an image.
#![no_main]

use lumper_fuzz::{api::RenderSpec, render::Options};

const IMAGE: (&str, &[u8]) = ("application/vnd.oci.image.config.v1+json", b"{}");

/// The archive of `type path | content | type path | …`, whose checksums a fuzzer would not guess.
fn archive(bytes: &[u8]) -> Vec<u8> {
    let (mut builder, mut parts) = (tar::Builder::new(Vec::new()), bytes.split(|byte| *byte == b'|'));
    while let (Some([kind, path @ ..]), Some(content)) = (parts.next(), parts.next()) {
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name.iter_mut().zip(path).for_each(|(slot, byte)| *slot = *byte);
        header.as_old_mut().linkname.iter_mut().zip(content).for_each(|(slot, byte)| *slot = *byte);
        header.set_entry_type(tar::EntryType::new(*kind));
        header.set_size(content.len() as u64);
        header.set_cksum();
        builder.append(&header, content).unwrap();
    }
    builder.into_inner().unwrap()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let _ = lumper_fuzz::render(IMAGE, &[bytes], &Options::default());
    let layers: Vec<_> = bytes.splitn(3, |byte| *byte == b'^').map(archive).collect();
    let spec = RenderSpec { path: bytes.len().is_multiple_of(4).then(|| "a".into()), ..RenderSpec::default() };
    let options = Options { spec, ..Options::default() };
    let _ = lumper_fuzz::render(IMAGE, &Vec::from_iter(layers.iter().map(Vec::as_slice)), &options);
});
