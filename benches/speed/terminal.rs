//! Holding terminals, beside each of tmux, shpool, GNU screen and dtach that is on the `PATH`.

use std::fs;
use std::time::{Duration, Instant};

use crate::keeper::{Keeper, Kind};
use crate::samples::{Piece, Samples};
use crate::support::World;

const END: &str = "THE-END";
const MEGABYTES: usize = 10;
/// Prints the file `sample` when it is told to, says so, and stays.
const PLAYER: &str = "read _ <go; cat sample; printf THE-END; echo >done; exec sleep 9999";
const FLOOD: &str = "while :; do cat sample; done";

/// The keepers take turns, each time with a fresh installation. Prints the medians of each measure.
fn compare<const N: usize>(
    measures: [&str; N],
    rounds: usize,
    measure: impl Fn(&Keeper) -> [Option<f64>; N],
) {
    let kinds = Kind::installed();
    let round = |_| kinds.iter().map(|kind| measure(&Keeper::new(kind))).collect();
    let rounds: Vec<Vec<_>> = (0..rounds).map(round).collect();
    for (row, what) in measures.iter().enumerate() {
        print!("{what:<46}");
        for (column, kind) in kinds.iter().enumerate() {
            let samples = rounds.iter().filter_map(|round| round[column][row]).collect();
            percentile(samples, 50).inspect(|median| print!(" {} {median:<7.2}", kind.name));
        }
        println!();
    }
}

fn percentile(mut samples: Vec<f64>, percent: usize) -> Option<f64> {
    samples.sort_by(f64::total_cmp);
    samples.get(samples.len() * percent / 100).copied()
}

fn ms(time: Duration) -> f64 {
    time.as_secs_f64() * 1e3
}

fn load(keeper: &Keeper, sample: &str) {
    keeper.world.write("project/sample", sample);
    keeper.world.run("mkfifo go done");
}

fn play(keeper: &Keeper) {
    fs::write(keeper.world.path("project/go"), "\n").unwrap();
}

fn await_played(keeper: &Keeper) {
    fs::read(keeper.world.path("project/done")).unwrap();
}

pub fn output(_: &World) {
    let workloads = [
        ("log lines", Samples::log_line as Piece),
        ("colour and Unicode", Samples::coloured_line),
        ("colour with cursor moves", Samples::progress_line),
        ("full redraws", Samples::frame),
    ];
    for (workload, piece) in workloads {
        let sample = Samples::new().output(piece, MEGABYTES * 1_000_000);
        for state in ["attached", "detached"] {
            let measures =
                ["CPU", "wall"].map(|what| format!("{what}, ms/MB: {workload}, {state}"));
            compare(measures.each_ref().map(String::as_str), 5, |keeper| {
                load(keeper, &sample);
                let mut glass = Some(keeper.open("s", PLAYER).0);
                if let Some(glass) = glass.take_if(|_| state == "detached") {
                    keeper.detach("s", glass);
                }
                let (before, began) = (keeper.settle(), Instant::now());
                play(keeper);
                glass.iter_mut().for_each(|glass| glass.await_text(END));
                await_played(keeper);
                let (wall, cpu) = (began.elapsed(), keeper.settle() - before);
                if glass.is_none() {
                    keeper.attach("s").iter_mut().for_each(|glass| glass.await_text(END));
                }
                [cpu, wall].map(|time| Some(ms(time) / MEGABYTES as f64))
            });
        }
    }
}

pub fn keys(_: &World) {
    let sample = Samples::new().output(Samples::log_line, 1_000_000);
    let measures = ["echo, ms, p50", "    beside a flood, p50", "    beside a flood, p99"];
    compare(measures, 5, |keeper| {
        load(keeper, &sample);
        let (mut glass, _) = keeper.open("s", "stty raw; exec cat");
        let mut echoes = || {
            glass.watch(Duration::from_millis(200));
            let echo = |key| {
                glass.watch(Duration::from_millis(10));
                let began = Instant::now();
                glass.press(key);
                glass.await_text(key);
                ms(began.elapsed())
            };
            // These are in no escape sequence.
            ["#", "%", "&", "*", "+"].repeat(20).into_iter().map(echo).collect::<Vec<_>>()
        };
        let idle = echoes();
        keeper.detach("flood", keeper.open("flood", &format!("read _ <go; {FLOOD}")).0);
        play(keeper);
        let flooded = echoes();
        [percentile(idle, 50), percentile(flooded.clone(), 50), percentile(flooded, 99)]
    });
    compare(["Ctrl-C to quiet at 1 MB/s, ms"], 5, |keeper| {
        load(keeper, &sample);
        let script = format!("trap 'printf {END}; exec sleep 9999' INT; read _ <go; {FLOOD}");
        let (mut glass, _) = keeper.open("s", &script);
        glass.pace = Duration::from_micros(1);
        play(keeper);
        glass.watch(Duration::from_secs(1));
        let began = Instant::now();
        glass.press("\x03");
        glass.await_text(END);
        [Some(ms(began.elapsed()))]
    });
}

pub fn sessions(_: &World) {
    let mut samples = Samples::new();
    let sample: String = (0..10_000).map(|_| samples.log_line()).collect();
    let measures = [
        "a further new session, ms",
        "MiB, 100 idle sessions",
        "MiB, 100 sessions with 10,000 lines",
        "reattach, ms",
        "`ls` of 100, ms",
    ];
    compare(measures, 1, |keeper| {
        load(keeper, &sample);
        let names: Vec<_> = (100..200).map(|number| format!("s{number}")).collect();
        let start = |name: &String| {
            let (glass, time) = keeper.open(name, &PLAYER.replace("<go", &format!("<go{name}")));
            keeper.detach(name, glass);
            ms(time)
        };
        keeper.world.run(&format!("mkfifo go{}", names.join(" go")));
        let starts = names.iter().map(start).collect();
        let memory = || {
            std::thread::sleep(Duration::from_secs(2));
            keeper.memory()
        };
        let idle = memory();
        for name in &names {
            fs::write(keeper.world.path(&format!("project/go{name}")), "\n").unwrap();
            await_played(keeper);
        }
        let full = keeper.kind.attach.map(|_| memory());
        let reattach = |name: &String| {
            let (began, mut glass) = (Instant::now(), keeper.attach(name)?);
            glass.await_text(END);
            let time = began.elapsed();
            keeper.detach(name, glass);
            Some(ms(time))
        };
        let reattached = names[..20].iter().filter_map(reattach).collect();
        let list = |_| {
            let began = Instant::now();
            let listed = keeper.command(keeper.kind.list?, "").output().unwrap().stdout;
            assert!(String::from_utf8_lossy(&listed).contains("s199"));
            Some(ms(began.elapsed()))
        };
        let listed = (0..20).filter_map(list).collect();
        [
            percentile(starts, 50),
            Some(idle),
            full,
            percentile(reattached, 50),
            percentile(listed, 50),
        ]
    });
}
