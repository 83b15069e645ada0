use dftops_core::operator::Attribute;

use super::*;
use dftops_onnx::proto::{AttributeProto, NodeProto};
use dftops_onnx::rewrite::{Target, rewrite};

/// The largest difference that any comparison shows, relative to what it expects.
fn largest_error(case: &str, target: Target, plant: impl FnOnce(&mut [NodeProto])) -> f64 {
    let path = format!("{}/../../tests/models/{case}/model.onnx", env!("CARGO_MANIFEST_DIR"));
    let original = ModelProto::parse(std::fs::read(path).unwrap()).unwrap();
    let mut rewritten = original.clone();
    rewrite(&mut rewritten, target, &Setting::default()).unwrap();
    plant(&mut rewritten.graph.mut_or_insert_default().node);

    let mut errors = Vec::new();
    let unchecked = compare_regions(original, &rewritten, None, &Given::default(), |event| {
        if let Event::Compared { got, expected, .. } = event {
            let pairs = got.values().unwrap().zip(expected.values().unwrap());
            let size = expected.values().unwrap().map(f64::abs).fold(0.0, f64::max);
            errors.extend(pairs.map(|(got, expected)| (got - expected).abs() / size));
        }
    });
    assert!(unchecked.unwrap().is_empty());
    errors.into_iter().max_by(f64::total_cmp).unwrap()
}

#[test]
fn a_wrong_scale_shows_in_the_first_region_and_the_last() {
    for case in ["afno", "lama_dynamic", "vocos_head_dynamic", "gfnet_dynamic_batch"] {
        assert!(largest_error(case, Target::OnnxRuntime, |_| {}) < 1e-5, "{case}");
        for is_first in [true, false] {
            let error = largest_error(case, Target::OnnxRuntime, |nodes| {
                let mut ours = nodes.iter_mut().filter(|node| node.find("scale").is_some());
                let node = if is_first { ours.next() } else { ours.next_back() }.unwrap();
                node.attribute.push(AttributeProto::of("scale", Attribute::Float(1.01)));
            });
            assert!(error > 5e-3, "{case}: {error}");
        }
    }
}

#[test]
fn a_wrong_sign_shows_in_a_portable_transform() {
    let error = largest_error("lama_odd", Target::Portable, |nodes| {
        let of_products = |node: &NodeProto| node.input.iter().all(|name| name.ends_with("MatMul"));
        let mut sums = nodes.iter_mut().filter(|node| node.op_type() == "Sub" && of_products(node));
        sums.next().unwrap().set_op_type("Add".into());
    });
    assert!(error > 0.1, "{error}");
}
