//! Sources as conversations: the files of each taken together, and subagents under their parents.

use foldhash::HashMap;

use crate::source::Source;
use crate::store::Names;
use crate::{Error, Result};

/// Subagents of subagents. Past this, a chain of parents is taken to be a loop.
const DEEPEST: usize = 32;

/// A conversation, or a subagent's.
pub struct Thread<'a> {
    /// The one that it is read from.
    pub source: &'a Source,
    /// That too, and copies, and what rewinds have left behind.
    pub sources: Vec<&'a Source>,
    /// The id of the conversation that a person had. It may be one of which nothing is left.
    pub top: &'a str,
}

impl Thread<'_> {
    pub fn is_worker(&self) -> bool {
        self.source.facts.about.parent.is_some()
    }
}

pub struct Threads<'a> {
    all: Vec<Thread<'a>>,
    /// Of each id: where its thread is, and the subagents below it.
    places: HashMap<&'a str, (Option<usize>, Vec<usize>)>,
    names: &'a Names,
    titles: &'a HashMap<String, String>,
}

impl<'a> Threads<'a> {
    pub fn new(
        sources: impl Iterator<Item = &'a Source>,
        names: &'a Names,
        titles: &'a HashMap<String, String>,
    ) -> Self {
        let (mut all, mut by_key) = (Vec::<Thread<'a>>::new(), HashMap::default());
        let rank = |source: &'a Source| {
            (source.exists(), source.facts.updated_at, !source.facts.is_spare, &source.binding.path)
        };
        for source in sources.filter(|source| source.has_content()) {
            let key =
                (source.agent.name(), source.facts.about.parent.as_deref(), &*source.facts.id);
            let place = *by_key.entry(key).or_insert(all.len());
            match all.get_mut(place) {
                Some(thread) => {
                    thread.source =
                        std::cmp::max_by_key(thread.source, source, |source| rank(source));
                    thread.sources.push(source);
                }
                None => {
                    all.push(Thread { source, sources: vec![source], top: key.1.unwrap_or(key.2) })
                }
            }
        }
        let parents: HashMap<_, _> = by_key
            .keys()
            .filter_map(|&(_, parent, id)| Some((id, parent.filter(|&parent| parent != id)?)))
            .collect();
        let mut places = HashMap::<_, (_, Vec<_>)>::default();
        for (place, thread) in all.iter_mut().enumerate() {
            if thread.is_worker() {
                let line = std::iter::successors(Some(thread.top), |id| parents.get(id).copied());
                thread.top = line.take(DEEPEST).last().unwrap_or(thread.top);
                places.entry(thread.top).or_default().1.push(place);
            } else {
                places.entry(thread.top).or_default().0 = Some(place);
            }
        }
        Self { all, places, names, titles }
    }

    /// As if there were no conversation but that one, where one is given.
    pub fn limited_to(self, only: Option<&str>) -> Self {
        let Some(top) = only else { return self };
        let own =
            self.all().filter(|thread| thread.top == top).flat_map(|thread| thread.sources.clone());
        Self::new(own, self.names, self.titles)
    }

    /// Deleted ones too.
    pub fn all(&self) -> impl Iterator<Item = &Thread<'a>> {
        self.all.iter()
    }

    pub fn existing(&self) -> impl Iterator<Item = &Thread<'a>> {
        self.all().filter(|thread| thread.source.exists())
    }

    /// What stands for a thread's conversation: its top, or else itself.
    pub fn top_of(&self, thread: &Thread<'a>) -> &'a Source {
        let top = self
            .places
            .get(thread.top)
            .and_then(|(place, _)| *place)
            .filter(|_| thread.is_worker());
        top.map_or(thread.source, |place| self.all[place].source)
    }

    pub fn workers_of(&self, thread: &Thread<'a>) -> impl Iterator<Item = &Thread<'a>> {
        let below = self.places.get(thread.top).filter(|_| !thread.is_worker());
        below.into_iter().flat_map(|(_, workers)| workers).map(|&place| &self.all[place])
    }

    pub fn name(&self, source: &Source) -> Option<&'a str> {
        self.names.get(&source.facts.id).map(String::as_str)
    }

    pub fn title(&self, source: &'a Source) -> Option<&'a str> {
        let outside = self.titles.get(&source.facts.id).filter(|_| source.exists());
        outside
            .or(source.facts.title.as_ref())
            .or(source.facts.first_prompt.as_ref())
            .map(String::as_str)
    }

    /// By its id, else its name, else the start of its id, else its title.
    pub fn find(&self, wanted: &str) -> Result<&Thread<'a>> {
        let lower = wanted.to_lowercase();
        let ways: [&dyn Fn(&Thread<'a>) -> bool; 5] = [
            &|thread| thread.source.facts.id.eq_ignore_ascii_case(wanted),
            &|thread| self.name(thread.source) == Some(wanted),
            &|thread| {
                !thread.is_worker() && thread.source.facts.id.to_lowercase().starts_with(&lower)
            },
            &|thread| thread.source.facts.id.starts_with(wanted.trim_start_matches("agent-")),
            &|thread| self.title(thread.source).is_some_and(|title| title.to_lowercase() == lower),
        ];
        let matches = |is_meant: &dyn Fn(&Thread<'a>) -> bool| {
            self.existing().filter(|thread| is_meant(thread)).collect::<Vec<_>>()
        };
        let mut found = ways
            .into_iter()
            .filter(|_| !wanted.is_empty())
            .map(matches)
            .find(|found| !found.is_empty())
            .unwrap_or_default();
        found.sort_by_key(|thread| std::cmp::Reverse(thread.source.facts.updated_at));
        match found[..] {
            [] => Err(Error::NotFound(wanted.to_owned())),
            // A resumed conversation brings copies of its subagents.
            [first, ..]
                if found.iter().all(|other| other.source.facts.id == first.source.facts.id) =>
            {
                Ok(first)
            }
            _ => {
                let line = |thread: &&Thread<'a>| {
                    format!(
                        "\n  {}  {}",
                        thread.source.facts.id,
                        self.title(thread.source).unwrap_or_default()
                    )
                };
                let newest: String = found.iter().take(10).map(line).collect();
                Err(Error::Invalid(format!(
                    "{wanted:?} could be {} conversations; give more of the id of one:{newest}",
                    found.len()
                )))
            }
        }
    }
}
