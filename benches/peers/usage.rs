//! Memory and processor time, from /proc.

use std::{collections::HashMap, fs, path::PathBuf, time::Duration};

use crate::Result;

/// The unit of /proc/PID/stat, which Linux fixes for user space.
const TICK: Duration = Duration::from_millis(10);

/// The sums over some processes. Memory is in KiB.
#[derive(Default)]
pub struct Usage {
    pub resident: u64,
    pub peak: u64,
    threads: HashMap<PathBuf, Duration>,
    ticks: u32,
}

impl Usage {
    pub fn of(processes: impl Iterator<Item = u32>) -> Result<Self> {
        let mut usage = Self::default();
        for process in processes {
            let status = fs::read_to_string(format!("/proc/{process}/status"))?;
            usage.resident += kibibytes(&status, "VmRSS").ok_or("it has stopped")?;
            usage.peak += kibibytes(&status, "VmHWM").ok_or("/proc gives no VmHWM")?;
            let stat = fs::read_to_string(format!("/proc/{process}/stat"))?;
            for user_or_system in stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(2) {
                usage.ticks += user_or_system.parse::<u32>()?;
            }
            for thread in fs::read_dir(format!("/proc/{process}/task"))? {
                let path = thread?.path().join("schedstat");
                // A thread can end between the listing and the read.
                let time = fs::read_to_string(&path).ok().and_then(|it| it.split(' ').next()?.parse().ok());
                usage.threads.extend(time.map(|time| (path, Duration::from_nanos(time))));
            }
        }
        Ok(usage)
    }

    /// schedstat is exact but forgets threads that have ended, and ticks are coarse but do not, so the larger counts.
    pub fn cpu_since(&self, before: &Self) -> Duration {
        let gain = |(thread, time): (_, &Duration)| {
            time.saturating_sub(*before.threads.get(thread).unwrap_or(&Duration::ZERO))
        };
        self.threads.iter().map(gain).sum::<Duration>().max(TICK * self.ticks.saturating_sub(before.ticks))
    }
}

fn field<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name).map(|it| it.1.trim())
}

fn kibibytes(text: &str, name: &str) -> Option<u64> {
    field(text, name)?.strip_suffix(" kB")?.parse().ok()
}

/// Waits, for two seconds at most, until the machine has finished with the run before.
pub async fn calm() -> Result {
    let read = || -> Result<(u64, u64)> {
        let stat = fs::read_to_string("/proc/stat")?;
        let ticks: Vec<u64> = stat.split_whitespace().skip(1).take(8).filter_map(|it| it.parse().ok()).collect();
        Ok((ticks.iter().skip(3).take(2).sum(), ticks.iter().sum()))
    };
    for _ in 0..20 {
        let (idle_before, all_before) = read()?;
        tokio::time::sleep(Duration::from_millis(100)).await;
        let (idle, all) = read()?;
        if idle.saturating_sub(idle_before) * 5 >= all.saturating_sub(all_before) * 4 {
            break;
        }
    }
    Ok(())
}

pub fn hardware() -> Result<String> {
    let (processors, memory) = (fs::read_to_string("/proc/cpuinfo")?, fs::read_to_string("/proc/meminfo")?);
    Ok(format!(
        "{} cores of {}, {:.0} GiB, Linux {}; load average {} at the start",
        std::thread::available_parallelism()?,
        field(&processors, "model name").unwrap_or(std::env::consts::ARCH),
        kibibytes(&memory, "MemTotal").unwrap_or_default() as f64 / f64::from(1 << 20),
        fs::read_to_string("/proc/sys/kernel/osrelease")?.trim(),
        fs::read_to_string("/proc/loadavg")?.split(' ').next().unwrap_or_default(),
    ))
}
