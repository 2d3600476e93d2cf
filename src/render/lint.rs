//! Renders a pallet in each way that a cluster could ask for, to find what would fail there.

use std::collections::BTreeSet;

use super::{Options, Origin, Rendered, Scopes, Supplied, read, scopes::BUILTIN, substitute::Usage};
use crate::{
    manifest::{Place, Problem, nearest},
    pallet::{Artifact, Blobs, DEFINITION_FILE, Definition, Limits, ParameterType, Role, Selection},
};

#[derive(Debug, Default)]
pub struct Findings {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
    /// Of every layer, with `${name}` where a parameter has no value.
    pub images: BTreeSet<String>,
}

/// Required parameters that `options` leaves out get stand-ins. The selection in `options` is not used.
pub fn lint(artifact: &Artifact, blobs: &dyn Blobs, options: &Options, limits: &Limits) -> Result<Findings, Problem> {
    let definition = artifact.definition(blobs)?.unwrap_or_default();
    let mut lint = Lint { options: options.clone(), ..Lint::default() };
    lint.add_stand_ins(&definition);
    for selection in selections(artifact, &definition) {
        let is_combined = selection.capabilities.len() > 1;
        lint.options.selection = selection;
        let outcome = read(artifact, blobs, &lint.options, limits).and_then(|mut draft| {
            lint.usage.used.append(&mut draft.usage.used);
            lint.usage.untouched.append(&mut draft.usage.untouched);
            draft.place(&Scopes::builtin())
        });
        match outcome {
            Ok(rendered) => lint.rendered(rendered),
            Err(problem) => lint.failed(problem, is_combined),
        }
    }
    if !lint.is_incomplete {
        lint.check_usage(&definition);
    }
    Ok(lint.findings)
}

/// For each provider: no capability, each alone, and all together.
fn selections(artifact: &Artifact, definition: &Definition) -> Vec<Selection> {
    let mut providers = BTreeSet::from_iter(definition.providers.iter().cloned());
    if providers.is_empty() {
        providers.extend(artifact.layers().filter_map(|(layer, _)| layer.provider.clone()));
        providers.insert(Selection::default().provider);
    }
    let capabilities = artifact.layers().filter_map(|(layer, _)| match &layer.role {
        Role::Capability(name) => Some(name.clone()),
        _ => None,
    });
    let all = Vec::from_iter(capabilities.collect::<BTreeSet<_>>());
    let mut choices = vec![Vec::new()];
    choices.extend(all.iter().map(|name| vec![name.clone()]));
    choices.extend((all.len() > 1).then_some(all));
    let selection = |provider: &String, capabilities: &Vec<String>| Selection {
        runtime: true,
        infra: true,
        capabilities: capabilities.clone(),
        provider: provider.clone(),
    };
    providers.iter().flat_map(|provider| choices.iter().map(move |choice| selection(provider, choice))).collect()
}

#[derive(Default)]
struct Lint {
    options: Options,
    /// Each made-up value, with the placeholder that it stands for.
    stand_ins: Vec<(String, String)>,
    usage: Usage,
    is_incomplete: bool,
    findings: Findings,
}

impl Lint {
    fn add_stand_ins(&mut self, definition: &Definition) {
        for ((name, parameter), number) in definition.parameters.iter().zip(73_914_000..) {
            if parameter.default.is_none() && !self.options.parameters.contains_key(name) {
                // Eight digits pass as a name, as an integer and as base64.
                let value = if parameter.r#type == ParameterType::Boolean { "true".into() } else { number.to_string() };
                self.options.parameters.insert(name.clone(), Supplied::inline(value));
                self.stand_ins.push((number.to_string(), format!("${{{name}}}")));
            }
            // How a secret is handed to `lint` says nothing of how a cluster will get it.
            if let Some(supplied) = self.options.parameters.get_mut(name).filter(|_| parameter.secret) {
                supplied.origin = Origin::Secret;
            }
        }
    }

    fn restore(&self, text: &str) -> String {
        self.stand_ins.iter().fold(text.to_owned(), |text, (value, placeholder)| text.replace(value, placeholder))
    }

    fn warn(&mut self, warning: Problem) {
        if !self.findings.warnings.contains(&warning) {
            self.findings.warnings.push(warning);
        }
    }

    fn failed(&mut self, problem: Problem, is_combined: bool) {
        self.is_incomplete = true;
        let restored = Problem { cause: self.restore(&problem.cause), ..problem.clone() };
        if self.findings.errors.contains(&restored) {
            return;
        }
        if restored != problem && problem.cause.starts_with("annotation") {
            self.warn(restored.help("the check stopped here; give the parameter a value with --set"));
        } else if is_combined {
            // Capabilities may be meant as alternatives.
            self.warn(Problem { cause: format!("with every capability on: {}", restored.cause), ..restored });
        } else {
            self.findings.errors.push(restored);
        }
    }

    fn rendered(&mut self, rendered: Rendered) {
        let images: Vec<_> =
            rendered.images().iter().map(|image| rendered.redactor.redact(&self.restore(image))).collect();
        self.findings.images.extend(images);
        for object in rendered.objects.iter().filter(|object| rendered.unknown_kinds.contains(&object.id.group_kind()))
        {
            let (group, kind) = object.id.pair();
            let same_group = BUILTIN.kinds().filter(|known| known.group == group).map(|known| known.kind.as_str());
            let help = match (BUILTIN.kinds().find(|known| known.kind == kind), nearest(kind, same_group)) {
                (_, Some(near)) => format!("did you mean `{near}`?"),
                (Some(known), _) if !group.contains('.') => format!("check `apiVersion`: Kubernetes has {known}"),
                _ => continue,
            };
            let cause = format!("Kubernetes has no kind {}", object.id.group_kind());
            self.warn(Problem::manifest(cause).at(object.place.clone()).help(help));
        }
        rendered.warnings.into_iter().for_each(|warning| self.warn(warning));
    }

    fn check_usage(&mut self, definition: &Definition) {
        let Usage { used, untouched } = std::mem::take(&mut self.usage);
        for (name, place) in untouched {
            // Scripts set `REPLICAS` from `${replicas}` on purpose.
            let declared = definition
                .parameters
                .keys()
                .filter(|known| !used.contains(*known) || !known.eq_ignore_ascii_case(&name));
            if let Some(near) = nearest(&name, declared.map(String::as_str)) {
                let cause = format!("a placeholder is close to `${{{near}}}`, but is not declared and stays as it is");
                self.warn(
                    Problem::parameter(cause).at(place).help("correct its spelling, or declare it in pallet.yaml"),
                );
            }
        }
        for name in definition.parameters.keys().filter(|name| !used.contains(*name)) {
            let problem =
                Problem::parameter(format!("parameter `{name}` is never used")).at(Place::file(DEFINITION_FILE));
            self.warn(problem.help(format!("write `${{{name}}}` in a manifest, or remove it")));
        }
    }
}
