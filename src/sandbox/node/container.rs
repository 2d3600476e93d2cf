//! The status that a kubelet would report for one container.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// What a container is asked to do, by a word in its image's name or in its pod's annotation.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Behaviour {
    Succeed,
    Crash,
    /// It is Ready for a moment each time before it exits.
    ShortLived,
    Missing,
    Slow,
    Unready,
    Forever,
    /// The annotation holds a word that is not in the list.
    Unknown,
}

/// What containerd reports for a program that does not exist.
const CANNOT_START: i32 = 128;

/// How long a short-lived container runs. Times in a status are whole seconds, so it is up to one less.
const LIFE: i64 = 3;

const WORDS: [(&str, Behaviour); 7] = [
    ("missing", Behaviour::Missing),
    ("slow", Behaviour::Slow),
    ("crash", Behaviour::Crash),
    ("shortlived", Behaviour::ShortLived),
    ("unready", Behaviour::Unready),
    ("forever", Behaviour::Forever),
    ("succeed", Behaviour::Succeed),
];

impl Behaviour {
    /// A word followed by `-on-node-2` holds only on that node.
    pub fn of_image(image: &str, node: &str) -> Self {
        let holds = |word: &str| {
            image.split(word).skip(1).any(|rest| match rest.strip_prefix("-on-node-") {
                Some(rest) => rest.split(|it: char| !it.is_ascii_digit()).next() == node.strip_prefix("node-"),
                None => true,
            })
        };
        WORDS.iter().find(|(word, _)| holds(word)).map_or(Self::Succeed, |(_, behaviour)| *behaviour)
    }

    pub fn of_annotation(value: &str) -> Self {
        let known = WORDS.iter().find(|(word, _)| word.eq_ignore_ascii_case(value));
        known.map_or(Self::Unknown, |(_, behaviour)| *behaviour)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    /// It has not started, for this reason.
    Waiting(&'static str),
    Running {
        ready: bool,
    },
    /// It has exited, and waits out its back-off.
    CrashLooping,
    /// It has been started again and has exited at once, between two reports.
    CrashedAgain,
    Exited(i32),
}

pub struct Container<'a> {
    pub pod: &'a Value,
    pub spec: &'a Value,
    /// Its last reported status, or null.
    pub previous: &'a Value,
}

impl Container<'_> {
    pub fn image(&self) -> &str {
        self.spec["image"].as_str().unwrap_or_default()
    }

    /// `finishes` is whether its program is one that ends, as an init container's or a Job's does.
    pub fn state(&self, behaviour: Behaviour, finishes: bool, now: &str) -> State {
        let retried = self.previous["image"] == self.image()
            && matches!(
                self.previous["state"]["waiting"]["reason"].as_str(),
                Some("ErrImagePull" | "ImagePullBackOff")
            );
        match behaviour {
            Behaviour::Missing if self.spec["imagePullPolicy"] == "Never" => State::Waiting("ErrImageNeverPull"),
            Behaviour::Missing if retried => State::Waiting("ImagePullBackOff"),
            Behaviour::Missing => State::Waiting("ErrImagePull"),
            Behaviour::Slow => State::Waiting("ContainerCreating"),
            Behaviour::Unknown => State::Waiting("CreateContainerConfigError"),
            _ if self.spec["command"][0].as_str().is_some_and(|program| program.starts_with("/dev/null/")) => {
                State::Exited(CANNOT_START)
            }
            Behaviour::ShortLived if !finishes || self.pod["spec"]["restartPolicy"] != "Always" => {
                self.short_life(!finishes, now)
            }
            Behaviour::Crash | Behaviour::ShortLived if self.pod["spec"]["restartPolicy"] == "Always" => {
                if self.has_backed_off(now) { State::CrashedAgain } else { State::CrashLooping }
            }
            Behaviour::Crash | Behaviour::ShortLived => State::Exited(1),
            Behaviour::Unready => State::Running { ready: false },
            Behaviour::Succeed if finishes => State::Exited(0),
            Behaviour::Succeed | Behaviour::Forever => State::Running { ready: true },
        }
    }

    /// The first restart comes at once, and each later one after a back-off. The exit shows for a moment before either.
    fn short_life(&self, restarts: bool, now: &str) -> State {
        let (was, running) = (&self.previous["state"], State::Running { ready: true });
        if self.previous["image"] != self.image() {
            running
        } else if let Some(age) = seconds_since(&was["running"]["startedAt"], now) {
            if age < LIFE { running } else { State::Exited(1) }
        } else if let Some(since) = seconds_since(&was["terminated"]["finishedAt"], now) {
            match (restarts && since >= 1, self.restarts()) {
                (false, _) => State::Exited(1),
                (true, 0) => running,
                (true, _) => State::CrashLooping,
            }
        } else if self.continues(State::CrashLooping) && !self.has_backed_off(now) {
            State::CrashLooping
        } else {
            running
        }
    }

    fn restarts(&self) -> u64 {
        self.previous["restartCount"].as_u64().unwrap_or_default()
    }

    fn has_backed_off(&self, now: &str) -> bool {
        let since = seconds_since(&self.previous["lastState"]["terminated"]["finishedAt"], now);
        self.continues(State::CrashLooping) && since.is_some_and(|since| since >= back_off(self.restarts()))
    }

    pub fn status(&self, state: State, now: &str) -> Value {
        let (previous, image) = (self.previous, self.image());
        // An exit moves from the state to the last state when something follows it.
        let has_moved_on = previous["state"]["terminated"].is_object() && !matches!(state, State::Exited(_));
        let last = if has_moved_on { &previous["state"] } else { &previous["lastState"] };
        let mut status = json!({
            "name": self.spec["name"],
            "image": image,
            "imageID": previous["imageID"].as_str().unwrap_or_default(),
            "restartCount": self.restarts(),
            "ready": state == State::Running { ready: true },
            "started": matches!(state, State::Running { .. }),
            "lastState": last.as_object().cloned().unwrap_or_default(),
        });
        if !previous["containerID"].is_null() {
            status["containerID"] = previous["containerID"].clone();
        }
        if !matches!(state, State::Waiting(_)) && !self.continues(state) {
            self.start_anew(&mut status);
        }

        let earlier = |pointer| previous.pointer(pointer).filter(|_| self.continues(state)).and_then(Value::as_str);
        let started = earlier("/state/running/startedAt").or(earlier("/state/terminated/startedAt")).unwrap_or(now);
        let ended = |code, finished| {
            let reason = match code {
                0 => "Completed",
                CANNOT_START => "StartError",
                _ => "Error",
            };
            json!({"terminated": {"exitCode": code, "reason": reason, "startedAt": started, "finishedAt": finished}})
        };
        status["state"] = match state {
            State::Waiting(reason) => self.waiting(reason),
            State::Running { .. } => json!({"running": {"startedAt": started}}),
            State::Exited(code) => ended(code, earlier("/state/terminated/finishedAt").unwrap_or(now)),
            State::CrashLooping | State::CrashedAgain => {
                if !self.continues(state) {
                    status["lastState"] = ended(1, now);
                }
                let restarts = status["restartCount"].as_u64().unwrap_or_default().max(1);
                status["restartCount"] = restarts.into();
                let pause = humantime::format_duration(Duration::from_secs(back_off(restarts).unsigned_abs()));
                let message = format!("back-off {} restarting failed container", pause.to_string().replace(' ', ""));
                json!({"waiting": {"reason": "CrashLoopBackOff", "message": message}})
            }
        };
        status
    }

    /// Whether `state` is reached by the container last reported, with no restart.
    fn continues(&self, state: State) -> bool {
        let was = &self.previous["state"];
        self.previous["image"] == self.image()
            && match state {
                State::Waiting(_) | State::CrashedAgain => false,
                State::Running { .. } => was["running"].is_object(),
                State::CrashLooping => was["waiting"]["reason"] == "CrashLoopBackOff" || was["terminated"].is_object(),
                State::Exited(_) => was["running"].is_object() || was["terminated"].is_object(),
            }
    }

    fn start_anew(&self, status: &mut Value) {
        let hash = |text: &str| hex::encode(Sha256::digest(text));
        let image = self.image();
        let restarts =
            status["restartCount"].as_u64().unwrap_or_default() + u64::from(status["containerID"].is_string());
        let instance = format!("{}/{}/{restarts}", self.pod["metadata"]["uid"], self.spec["name"]);
        status["restartCount"] = restarts.into();
        status["containerID"] = format!("simulated://{}", hash(&instance)).into();
        status["imageID"] =
            if image.contains('@') { image.into() } else { format!("{image}@sha256:{}", hash(image)) }.into();
    }

    fn waiting(&self, reason: &str) -> Value {
        let image = self.image();
        let not_found =
            format!("rpc error: code = NotFound desc = failed to pull and unpack image {image:?}: not found");
        let message = match reason {
            "ErrImagePull" => not_found,
            "ImagePullBackOff" => format!("Back-off pulling image {image:?}: ErrImagePull: {not_found}"),
            "ErrImageNeverPull" => format!("Container image {image:?} is not present with pull policy of Never"),
            "CreateContainerConfigError" => {
                format!("the annotation {} must be one of: {}", super::SIMULATE, WORDS.map(|(word, _)| word).join(", "))
            }
            _ => return json!({"waiting": {"reason": reason}}),
        };
        json!({"waiting": {"reason": reason, "message": message}})
    }
}

/// A kubelet's, in seconds: 10 after the first restart, and doubling up to five minutes.
fn back_off(restarts: u64) -> i64 {
    (10 << restarts.saturating_sub(1).min(5)).min(300)
}

fn seconds_since(time: &Value, now: &str) -> Option<i64> {
    Some(now.parse::<Timestamp>().ok()?.as_second() - time.as_str()?.parse::<Timestamp>().ok()?.as_second())
}
