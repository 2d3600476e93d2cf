use std::time::{Duration, Instant};

use lumper::plan::Fight;

#[test]
fn pauses_double_up_to_a_limit_and_peace_ends_them() {
    let (mut fight, mut now, mut pauses) = (None, Instant::now(), Vec::new());
    for _ in 0..19 {
        let next = Fight::after_repair(fight, now);
        pauses.push((next.paused_until - now).as_secs());
        (fight, now) = (Some(next), next.paused_until);
    }
    assert_eq!(pauses, [0, 0, 0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300, 300]);
    let later = now + Duration::from_secs(20);
    assert_eq!(Fight::after_repair(fight, later).paused_until, later);
}
