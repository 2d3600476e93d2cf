//! Archives that must change nothing at the site.

use std::fs;

use lumper::api::Digest;

use super::{Rig, image, noise, pod};
use crate::support::distribution::Distribution;

impl Rig {
    /// The site must not even be asked.
    #[track_caller]
    fn refuses(&self, archive: &[u8], words: &str) {
        fs::write(self.file("bad.tar"), archive).unwrap();
        self.run("lumper bundle load bad.tar --to @site@").exits(1).says("error: bad.tar: ").says(words).says("help: ");
        assert_eq!(self.site.take_requests().len(), 0);
    }
}

fn tar_of<'a>(members: impl IntoIterator<Item = &'a (String, Vec<u8>)>) -> Vec<u8> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, content) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, name, &content[..]).unwrap();
    }
    archive.into_inner().unwrap()
}

#[tokio::test]
async fn a_cut_or_a_changed_byte_in_any_block_is_refused() {
    let rig = Rig::stocked(&[&noise(1500)]).await;
    rig.create("shop:v1", "").exits(0);
    let whole = fs::read(rig.file("shop.tar")).unwrap();
    for block in (0..whole.len()).step_by(512) {
        rig.refuses(&whole[..block], "cut short");
        for offset in [5, 511] {
            let mut damaged = whole.clone();
            damaged[block + offset] ^= 1;
            rig.refuses(&damaged, "");
        }
    }
    rig.refuses(&whole[..whole.len() - 1], "cut short");
    let mut renamed = whole.clone();
    renamed[whole.windows(7).rposition(|it| it == b"shop:v1").unwrap() + 6] = b'2';
    rig.refuses(&renamed, "index.json is damaged");
    rig.refuses(&noise(5000), "no bundle");
}

#[tokio::test]
async fn an_archive_that_was_put_together_anew_loads_only_if_it_is_whole() {
    let layer = noise(1500);
    let rig = Rig::stocked(&[&layer]).await;
    rig.create("shop:v1", "").exits(0);
    let members = rig.members();
    rig.refuses(&tar_of(members.iter().filter(|(_, content)| *content != layer)), "of team/web is missing");
    rig.refuses(&tar_of(members.iter().chain(members.last())), "index.json twice");

    let forged = |from: &str, to: &str| {
        let (name, index) = members.last().unwrap();
        let index = String::from_utf8_lossy(index).replace(from, to).into_bytes();
        let added = [(format!("blobs/sha256/{}", Digest::of(&index).hex()), index.clone()), (name.clone(), index)];
        tar_of(members[..members.len() - 1].iter().chain(&added))
    };
    rig.refuses(&forged("team/web", "team/../../web"), "its index is not valid");
    rig.refuses(&forged("/bundle\":\"1", "/bundle\":\"2"), "upgrade Lumper");

    let mut endless = tar::Header::new_gnu();
    endless.set_entry_type(tar::EntryType::GNULongName);
    endless.set_size(1 << 50);
    endless.set_cksum();
    rig.refuses(&[endless.as_bytes(), &tar_of(&members)[..]].concat(), "cut short");

    fs::write(rig.file("shop.tar"), tar_of(members.iter().rev())).unwrap();
    rig.load().exits(0);
}

#[tokio::test]
async fn two_images_that_would_share_a_tag_at_the_site_are_refused_at_the_origin() {
    let (rig, elsewhere) = (Rig::stocked(&[&noise(10)]).await, Distribution::open());
    let other = format!("{}/team/web:v1", elsewhere.host());
    rig.push_image(&other, &image("amd64", &[&noise(10)])).await;
    rig.push_pallet("shop:v2", "", &pod(&["@origin@/team/web:v1", &other]));
    rig.create("shop:v2", "").exits(1).says("would be one tag at the site");
}

#[test]
fn a_bare_word_is_never_taken_for_docker_hub() {
    let rig = Rig::start();
    rig.run("lumper bundle load shop.tar --to registry").exits(2).says("needs its port");
    rig.run("lumper bundle create shop -o shop.tar").exits(1).says("lumper push");
    rig.run("lumper bundle create @origin@/warehouse/shop -o .").exits(1).says("not a file");
}
