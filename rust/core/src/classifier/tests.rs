use std::convert::Infallible;

use super::*;
use crate::schema::Role;

fn classifier() -> Classifier<u8> {
    let mut schema = Schema::default();
    let root = schema.add(Role::Unset);
    let keys = [
        ("a", Role::Text),
        ("b", Role::Text),
        ("index", Role::Fixed),
        ("error", Role::Unset),
        ("total", Role::Count),
    ];
    for (key, role) in keys {
        let field = schema.add(role);
        schema.link(root, Some(key), field);
    }
    let extra = schema.add(Role::Latest);
    schema.link(root, Some("extra"), extra);
    schema.link(extra, None, extra);
    Classifier::new(Arc::new(schema))
}

fn block(frame: &str) -> Block<'_> {
    Block { name: b"", data: Some(frame.as_bytes()), id: None, retry: None, raw: None }
}

fn learn(classifier: &mut Classifier<u8>, frame: &str, action: u8) -> bool {
    classifier.learn(&block(frame), |_| Ok::<_, Infallible>(Some(action))).unwrap()
}

/// The action and the texts, joined by `|`.
fn take(classifier: &mut Classifier<u8>, frame: &str) -> Option<String> {
    let mut taken = None;
    let note = |action: &mut u8, texts: &[Text<'_>], _| {
        let texts: Vec<_> =
            texts.iter().map(|text| String::from_utf8_lossy(text.as_bytes())).collect();
        taken = Some(format!("{action}|{}", texts.join("|")));
        Ok::<_, Infallible>(true)
    };
    classifier.take(&block(frame), note).unwrap();
    taken
}

#[test]
fn a_fixed_field_tells_kinds_apart() {
    let mut classifier = classifier();
    assert!(learn(&mut classifier, r#"{"index":0,"a":"x"}"#, 0));
    assert!(learn(&mut classifier, r#"{"index":1,"a":"x"}"#, 1));
    assert_eq!(take(&mut classifier, r#"{"index":0,"a":"y\n"}"#).unwrap(), "0|y\n");
    assert_eq!(take(&mut classifier, r#"{"index":1,"a":"z"}"#).unwrap(), "1|z");
    assert_eq!(take(&mut classifier, r#"{"index":2,"a":"z"}"#), None);
    assert_eq!(take(&mut classifier, r#"{"index":1,"a":""}"#), None);
    classifier.forget();
    assert_eq!(take(&mut classifier, r#"{"index":1,"a":"z"}"#), None);
}

#[test]
fn keys_that_are_not_declared_never_matter() {
    let mut classifier = classifier();
    assert!(learn(&mut classifier, r#"{"seq":1,"a":"x"}"#, 0));
    for frame in [r#"{"seq":[2],"a":"y"}"#, r#"{"a":"y"}"#, r#"{ "a":"y","new":{"error":1}}"#] {
        assert_eq!(take(&mut classifier, frame).unwrap(), "0|y");
    }
}

#[test]
fn a_field_that_must_be_unset_keeps_a_frame_from_being_learnt() {
    assert!(learn(&mut classifier(), r#"{"a":"x","error":""}"#, 0));
    assert!(!learn(&mut classifier(), r#"{"a":"x","error":"e"}"#, 0));
    assert!(!learn(&mut classifier(), r#"{"a":"x","\u0065rror":"e"}"#, 0));
    assert!(!learn(&mut classifier(), r#"{"a":4}"#, 0));
}

#[test]
fn texts_that_were_the_same_must_stay_the_same() {
    let (mut same, mut different) = (classifier(), classifier());
    assert!(learn(&mut same, r#"{"a":"x","b":"x"}"#, 0));
    assert_eq!(take(&mut same, r#"{"a":"y","b":"y"}"#).unwrap(), "0|y");
    assert_eq!(take(&mut same, r#"{"a":"y","b":"z"}"#), None);
    assert!(learn(&mut different, r#"{"a":"x","b":"y"}"#, 0));
    assert_eq!(take(&mut different, r#"{"a":"\t","b":"\t"}"#).unwrap(), "0|\t|\t");
}

#[test]
fn the_last_running_values_come_back_once_and_in_order() {
    let mut classifier = classifier();
    assert!(learn(&mut classifier, r#"{"a":"x","extra":{"k":"v"}}"#, 0));
    assert!(learn(&mut classifier, r#"{"b":"x","total":1}"#, 1));
    assert!(take(&mut classifier, r#"{"b":"y","total":1}"#).is_some());
    assert_eq!(classifier.last_frames().count(), 0);

    let frames =
        [r#"{"b":"y","total":2}"#, r#"{"b":"y","total":3}"#, r#"{"a":"y","extra":{"k":"w"}}"#];
    assert!(frames.iter().all(|frame| take(&mut classifier, frame).is_some()));
    let expected = [r#"{"b":"","total":3}"#, r#"{"a":"","extra":{"k":"w"}}"#].map(str::as_bytes);
    assert_eq!(classifier.last_frames().collect::<Vec<_>>(), expected);
    assert_eq!(classifier.last_frames().count(), 0);
}

#[test]
fn learning_backs_off_when_it_does_not_pay() {
    let tries = |frames_that_repeat: &[&str]| {
        let mut classifier = classifier();
        assert!(learn(&mut classifier, r#"{"a":"x"}"#, 0));
        let round = |_: &u32| {
            assert!(frames_that_repeat.iter().all(|frame| take(&mut classifier, frame).is_some()));
            classifier.wants_to_learn()
        };
        (0..10_000).filter(round).count()
    };
    assert!((100..500).contains(&tries(&[])));
    assert_eq!(tries(&[r#"{"a":"y"}"#]), 10_000);
}
