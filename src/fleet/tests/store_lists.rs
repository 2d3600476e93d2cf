use super::*;

const CLEAN: &str = "name,tier,time zone,store_id,city\nstore-1,lab,Europe/Berlin,0042,\"Köln, Ring\"\n0007,,,7,Ulm\n";

fn read(bytes: &[u8]) -> Result<BTreeMap<String, SiteDefinition>, String> {
    let rings = fleet("[{name: lab, selector: tier=lab}, {name: rest}]").rings;
    let text = |problems: Vec<_>| Vec::from_iter(problems.iter().map(ToString::to_string)).join("\n");
    read_store_list(&Place::file("l.csv"), bytes, &rings).map(|list| list.sites).map_err(text)
}

#[test]
fn a_list_gives_the_same_however_it_was_saved() {
    let clean = read(CLEAN.as_bytes()).unwrap();
    let site = &clean["store-1"];
    assert_eq!(
        [&site.labels["tier"], &site.parameters["store_id"], &site.parameters["city"]],
        ["lab", "0042", "Köln, Ring"]
    );
    assert!(clean["0007"].labels.is_empty() && site.time_zone.as_deref() == Some("Europe/Berlin"));
    let separated = |by: &str| CLEAN.replace(", ", "\0").replace(',', by).replace('\0', ", ");
    for saved in [
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        format!("sep=;\n{}", separated(";")),
        separated("\t"),
        separated("|"),
        format!("Store\nAs of May,,,,\n,,,,\n\n{CLEAN},,,,\n\n"),
        CLEAN.replace("name,tier,time zone,store_id", " Site , TIER,TimeZone,Store ID").replace("store-1", "Store-1"),
        CLEAN
            .replace("tier", "label.tier")
            .replace("store_id", "set:store_id")
            .replace("Europe/Berlin", "europe/berlin"),
        CLEAN.replace("0042", "\"=\"\"0042\"\"\"").replace("0007", "'0007"),
        CLEAN.replace('\n', ",,\n").replace("\n0007", "\nname,tier,time zone,store_id,city\n0007"),
        CLEAN.lines().map(|line| format!(",{line}\n")).collect(),
    ] {
        assert_eq!(read(saved.as_bytes()).as_ref(), Ok(&clean), "{saved:?}");
    }
    let utf16 = Vec::from_iter(format!("\u{feff}{}", separated("\t")).encode_utf16().flat_map(u16::to_le_bytes));
    assert_eq!(read(&utf16), Ok(clean));
}

#[test]
fn each_bad_row_is_named_by_its_line() {
    for (text, words) in [
        (&b"name\na\n\n\nb\nA\n"[..], &["l.csv:6: the site a is on line 2 too"][..]),
        (
            b"name,tz\na b,UTC\nc,Mars/Base\n,UTC\n",
            &["l.csv:2: \"a b\" cannot name", "l.csv:3: \"Mars/Base\"", "l.csv:4: the row has no name"],
        ),
        (b"name,city\na,Ulm,Ost\n", &["l.csv:2: column 3 has a value and no heading"]),
        (b"name,city\na,\"Ulm\nb,Bonn\n", &["l.csv:2: column 2 goes on to the next line"]),
        (b"name,city\na,K\xf6ln\n", &["l.csv:2: this is not UTF-8", "CSV UTF-8"]),
        (b"name,id,ID\na,1,2\n", &["l.csv:1: column 3: \"ID\" repeats column 2"]),
        (b"name,tills\na,2\nTotal,2\n", &["l.csv:3: this looks like a row of totals"]),
        (b"a,1\nb,2\n", &["no row is a header"]),
        (b"name\n", &["no row below the header"]),
    ] {
        let problems = read(text).unwrap_err();
        assert!(words.iter().all(|word| problems.contains(word)), "{problems}");
    }
}
