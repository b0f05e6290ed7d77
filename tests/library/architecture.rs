//! The walls between modules, and no circles between files.
//!
//! A file *uses* another if it names an item that the other defines, by a `use` or by a path that
//! starts with `crate`, `super`, `self` or one of its own modules. A re-export is followed to its end.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::support::project_file;

/// The names from a crate's root down.
type ItemPath = Vec<String>;

/// The modules that each module uses.
type Uses = BTreeMap<ItemPath, BTreeSet<ItemPath>>;

#[derive(Default)]
struct Module {
    /// Every path that it names, but in re-exports.
    named: Vec<ItemPath>,
    /// What its `use` lines bring into scope.
    imports: BTreeMap<String, ItemPath>,
}

/// The paths of a `use` tree, each with the name that it gets.
fn flatten(tree: &str) -> Vec<(ItemPath, String)> {
    let spaced = tree.replace("::", " ").replace('{', " { ").replace('}', " } ").replace([',', ';'], " , ");
    let mut tokens = spaced.split_whitespace();
    let mut paths = Vec::new();
    let mut path = ItemPath::new();
    let mut depths = vec![0];
    let mut alias = None;
    while let Some(token) = tokens.next() {
        match token {
            "{" => depths.push(path.len()),
            "," | "}" => {
                let depth = depths[depths.len() - 1];
                if path.len() > depth {
                    path.pop_if(|last| last == "self");
                    paths.push((path.clone(), alias.take().unwrap_or_else(|| path[path.len() - 1].clone())));
                }
                depths.pop_if(|_| token == "}");
                path.truncate(depths[depths.len() - 1]);
            }
            "as" => alias = tokens.next().map(str::to_owned),
            _ => path.push(token.to_owned()),
        }
    }
    paths
}

/// The text of each file below `folder`, without comments and tests, by the path of its module.
fn read_files(folder: &Path, module: &[String], files: &mut BTreeMap<ItemPath, String>) {
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let is_root = matches!(&*name, "mod" | "lib" | "main");
        let child = if is_root { module.to_vec() } else { [module, &[name]].concat() };
        if path.is_dir() && !path.ends_with("bin") {
            read_files(&path, &child, files);
        } else if path.is_file() {
            let text = std::fs::read_to_string(path).unwrap();
            // Only an inline module imports all of its parent, which is the same file.
            let lines = text
                .lines()
                .take_while(|&line| line != "#[cfg(test)]")
                .filter(|line| line.trim() != "use super::*;");
            let code: Vec<&str> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            files.insert(child, code.join("\n"));
        }
    }
}

/// Each `use` statement on one line, and the rest of the code.
fn split_off_use_lines(text: &str) -> (Vec<String>, String) {
    let mut statements = Vec::<String>::new();
    let mut code = String::new();
    for line in text.lines().map(str::trim) {
        if let Some(open) = statements.last_mut().filter(|statement| !statement.ends_with(';')) {
            *open += line;
        } else if line.starts_with("use ") || (line.starts_with("pub") && line.contains(" use ")) {
            statements.push(line.to_owned());
        } else {
            code.extend([line, " "]);
        }
    }
    (statements, code)
}

fn read_modules(folder: &Path) -> BTreeMap<ItemPath, Module> {
    let mut files = BTreeMap::new();
    read_files(folder, &[], &mut files);
    let mut modules = BTreeMap::new();
    for (here, text) in &files {
        let absolute = |path: &[String]| {
            let supers = path.iter().take_while(|&name| name == "super").count();
            match &*path[0] {
                "crate" => Some(path[1..].to_vec()),
                "self" => Some([here, &path[1..]].concat()),
                "super" => Some([&here[..here.len().checked_sub(supers)?], &path[supers..]].concat()),
                _ => files.contains_key(&[here, &path[..1]].concat()).then(|| [here, path].concat()),
            }
        };
        let mut module = Module::default();
        let (use_lines, code) = split_off_use_lines(text);
        for line in use_lines {
            for (path, name) in flatten(line.split_once("use ").unwrap().1) {
                let Some(path) = absolute(&path) else { continue };
                if !line.starts_with("pub") {
                    module.named.push(path.clone());
                }
                module.imports.insert(name, path);
            }
        }
        for word in code
            .split(|c: char| !c.is_alphanumeric() && c != '_' && c != ':')
            .filter(|word| word.contains("::"))
        {
            let path: ItemPath = word.split("::").map(str::to_owned).collect();
            let imported = module.imports.get(&path[0]).map(|start| [start, &path[1..]].concat());
            module.named.extend(imported.or_else(|| absolute(&path)));
        }
        modules.insert(here.clone(), module);
    }
    modules
}

/// The module that defines an item. `None` if the path names a module.
fn definer(modules: &BTreeMap<ItemPath, Module>, path: &[String]) -> Option<ItemPath> {
    let len = (0..=path.len()).rfind(|&len| modules.contains_key(&path[..len]))?;
    match modules[&path[..len]].imports.get(path.get(len)?) {
        Some(target) if !path.starts_with(target) => definer(modules, &[target, &path[len + 1..]].concat()),
        _ => Some(path[..len].to_vec()),
    }
}

fn uses_in(folder: &str) -> Uses {
    let modules = read_modules(&project_file(folder));
    let used_by = |here: &ItemPath| {
        modules[here]
            .named
            .iter()
            .filter_map(|path| definer(&modules, path))
            .filter(|used| used != here)
            .collect()
    };
    modules.keys().map(|here| (here.clone(), used_by(here))).collect()
}

/// The modules that lie on a circle, or between two.
fn circles(mut uses: Uses) -> Uses {
    loop {
        let before = uses.clone();
        let all_used: BTreeSet<&ItemPath> = before.values().flatten().collect();
        uses.retain(|module, used| {
            used.retain(|used| before.contains_key(used));
            !used.is_empty() && all_used.contains(module)
        });
        if uses == before {
            return uses;
        }
    }
}

fn describe(uses: &Uses) -> String {
    let names = |modules: &BTreeSet<ItemPath>| {
        modules.iter().map(|module| module.join("/")).collect::<Vec<_>>().join(", ")
    };
    uses.iter().map(|(module, used)| format!("{} uses {}\n", module.join("/"), names(used))).collect()
}

#[test]
fn no_files_use_each_other_in_a_circle() {
    let mut found = String::new();
    for folder in
        ["src", "src/bin/windrow", "kernels/src", "integrations/c/src", "integrations/datafusion/src"]
    {
        // The packaged crate holds only its own source.
        if project_file(folder).exists() {
            let uses = uses_in(folder);
            assert!(uses.values().any(|used| !used.is_empty()), "nothing was found in {folder}");
            found += &describe(&circles(uses));
        }
    }
    assert!(found.is_empty(), "{found}");
}

#[test]
fn a_circle_through_a_re_export_is_found() {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in [
        ("lib.rs", "mod a;\nmod b;\nmod c;\npub use a::{A as First, Other};"),
        ("a.rs", "fn f() { super::b::g() }"),
        ("b.rs", "use crate::{First, c::{self, C}};"),
        ("c.rs", "// crate::a::A"),
    ] {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    assert_eq!(describe(&circles(uses_in(folder.path().to_str().unwrap()))), "a uses b\nb uses a\n");
}

#[test]
fn modules_use_each_other_as_the_arrows_of_the_manual_say() {
    let manual = std::fs::read_to_string(project_file("docs/architecture.md")).unwrap();
    let diagram = manual.split("```").nth(1).unwrap();
    let mut drawn = BTreeSet::new();
    for (user, used) in diagram.lines().filter_map(|line| line.split_once("─▶")) {
        drawn.extend(used.split(',').map(|used| (user.trim().to_owned(), used.trim().to_owned())));
    }
    // Single files at the top, and the errors, are small helpers that anything may use.
    let is_layer = |name: &str| name != "error" && project_file("src").join(name).is_dir();
    let mut found = BTreeSet::new();
    for (user, used) in uses_in("src") {
        for (user, used) in used.iter().filter_map(|used| user.first().zip(used.first())) {
            if user != used && is_layer(used) {
                found.insert((user.clone(), used.clone()));
            }
        }
    }
    assert_eq!(found, drawn);
    let mut layers = Uses::new();
    for (user, used) in drawn {
        layers.entry(vec![user]).or_default().insert(vec![used]);
    }
    assert_eq!(describe(&circles(layers)), "");
}
