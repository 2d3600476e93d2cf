//! Random histories of three pallets: revisions, moves, meddling, failed requests and restarts.

use fastrand::Rng;

use super::{
    config_map,
    world::{Luck, Object, World},
};
use crate::api::ObjectId;

const HISTORIES: u64 = 1500;
const STEPS: usize = 400;

/// Few objects, so that pallets keep meeting.
fn universe() -> Vec<ObjectId> {
    let inner = ObjectId::new("shared", "inner", "", "ConfigMap");
    ["w", "x", "y", "z"].map(config_map).into_iter().chain([ObjectId::of_namespace("shared"), inner]).collect()
}

fn happen(world: &mut World, rng: &mut Rng, universe: &[ObjectId]) {
    let (index, id) = (rng.usize(..3), &universe[rng.usize(..universe.len())]);
    let object = world.objects.get(id).cloned();
    match rng.u32(..200) {
        0..4 => drop(world.pallets[index].spec.insert(id.clone(), rng.u64(..3))),
        4..12 => drop(world.pallets[index].spec.remove(id)),
        12..22 => {
            world.pallets.iter_mut().filter(|_| !id.is_namespace()).for_each(|it| _ = it.spec.remove(id));
            world.pallets[index].spec.insert(id.clone(), index as u64);
        }
        22..25 => world.restart(),
        25 => world.pallets[index].prune = rng.u32(..4) > 0,
        26 => world.pallets[index].deleted = true,
        27..33 if world.pallets[index].stored.is_empty() => world.pallets[index].deleted = false,
        33 if object.is_some() => world.put(id, object.map(|it| Object { protected: !it.protected, ..it })),
        34 if !id.is_namespace() => world.put(id, None),
        35..38 if object.is_none() && id.namespace() == Some("shop") => {
            // Labelled and listed, it would be the pallet's own by every test that there is.
            let label = Some(&world.pallets[index]).filter(|it| !it.lists(id)).map(|it| it.name.to_string());
            let id = if label.is_some() { &config_map("copied-label") } else { id };
            world.put(id, Some(Object { uid: world.new_uid(), hash: 9, label, protected: false, foreign: true }));
        }
        38..60 => drop(world.deliver_event()),
        60..66 => world.step(index, Luck::Refused),
        66..72 => world.step(index, Luck::ReplyLost),
        _ => world.step(index, Luck::Good),
    }
}

/// Whatever carries a label that Lumper gave it is in a stored inventory, where a restart will find it.
fn check_inventories(world: &World) {
    for (id, object) in world.objects.iter().filter(|(_, object)| !object.foreign) {
        let listed = |label: &str| world.pallets.iter().any(|it| *it.name == *label && it.lists(id));
        assert!(object.label.as_deref().is_none_or(listed), "{id} is not in the inventory of {:?}", object.label);
    }
}

/// Makes passes with no failures until a whole round has written nothing, and then one more round.
fn settle(world: &mut World) {
    let mut quiet = 0;
    for _ in 0..12 {
        let before = world.writes;
        for index in 0..3 {
            while world.deliver_event() {}
            world.pass(index);
            check_inventories(world);
        }
        // The first round ends the passes under way, and a round of claims alone writes nothing.
        quiet = if world.writes == before { quiet + 1 } else { 0 };
        if quiet == 3 {
            return;
        }
    }
    panic!("planning again and again keeps changing something");
}

fn check_convergence(world: &World, universe: &[ObjectId]) {
    for id in universe.iter().filter(|id| id.namespace() == Some("shop")) {
        let wanted = world.pallets.iter().find(|it| !it.deleted && it.spec.contains_key(id));
        let object = world.objects.get(id).filter(|it| it.label.is_some()).map(|it| (it.label.clone(), it.hash));
        assert_eq!(object, wanted.map(|it| (Some(it.name.to_string()), it.spec[id])), "{id}");
    }
}

fn history(seed: u64) -> World {
    let (mut world, mut rng, universe) = (World::new(), Rng::with_seed(seed), universe());
    for _ in 0..STEPS {
        happen(&mut world, &mut rng, &universe);
        check_inventories(&world);
    }
    settle(&mut world);

    // With the conflicts resolved and no Namespace missing, the cluster becomes what the pallets say.
    for id in universe.iter().filter(|id| !id.is_namespace()) {
        let claimants = world.pallets.iter_mut().filter(|it| it.spec.contains_key(id));
        claimants.skip(1).for_each(|it| _ = it.spec.remove(id));
    }
    for pallet in world.pallets.iter_mut().filter(|it| it.spec.keys().any(|id| id.namespace() == Some("shared"))) {
        pallet.spec.insert(ObjectId::of_namespace("shared"), 0);
    }
    settle(&mut world);
    assert!(world.pallets.iter().all(|pallet| !pallet.refused));
    check_convergence(&world, &universe);

    world.pallets.iter_mut().for_each(|pallet| pallet.deleted = true);
    settle(&mut world);
    assert!(world.pallets.iter().all(|pallet| pallet.stored.is_empty()), "a deleted pallet never ends");
    world
}

#[test]
fn no_history_loses_or_leaks_an_object_and_each_comes_to_rest() {
    let (mut deletions, mut moves) = (0, 0);
    for seed in 0..HISTORIES {
        let world = std::panic::catch_unwind(|| history(seed)).unwrap_or_else(|_| panic!("with the seed {seed}"));
        (deletions, moves) = (deletions + world.deletions as u64, moves + world.moves as u64);
    }
    println!("{deletions} deletions and {moves} moves");
    assert!(deletions > HISTORIES && moves > HISTORIES, "too little happens: {deletions} deletions, {moves} moves");
}
