//! The peer's session, with no network.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use dftops_rpc::Session;
use dftops_rpc::protocol::{
    Answer, Batches, Command, Datum, FailureKind, Handle, MAX_DEPTH, MAX_HEAD_BYTES, MAX_HELD,
    MAX_PAYLOAD_BYTES, MAX_REPEAT, Reply, Request, VERSION, decode, encode,
};
use dftops_runtime::{
    DataType, Device, Expr, Function, Kernel, Module, Program, SOURCE_HOOK, Tensor, Unary, Value,
    registry,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const VALUES: [f32; 6] = [-3.0, -0.5, 0.0, 1.0, 2.5, 70.0];

/// Its clock moves on by a second each time that it is read.
fn session() -> Session {
    let readings = Cell::new(0);
    let clock = move || Duration::from_secs(readings.replace(readings.get() + 1));
    Session::new(Device::cpu().unwrap(), clock)
}

fn message(command: Command, payload: &[u8]) -> Vec<u8> {
    encode(&Request { released: Vec::new(), command }, payload).unwrap()
}

fn reply_to(session: &mut Session, message: &[u8]) -> Reply {
    decode(&pollster::block_on(session.respond(message))).expect("a reply is well-formed").0
}

fn refusal(session: &mut Session, message: &[u8]) -> String {
    reply_to(session, message).unwrap_err().message
}

fn hold(session: &mut Session, message: &[u8]) -> Handle {
    match reply_to(session, message).unwrap() {
        Answer::Held(handle) => handle,
        Answer::Value(Datum::Tensor(tensor)) => tensor.handle,
        other => panic!("{other:?} holds nothing"),
    }
}

fn upload() -> Vec<u8> {
    let command = Command::Upload { dtype: DataType::F32, shape: vec![2, 3] };
    message(command, VALUES.map(f32::to_le_bytes).as_flattened())
}

fn load(module: &Module) -> Vec<u8> {
    message(Command::LoadModule, &module.to_bytes().unwrap())
}

fn get(module: Option<Handle>, name: &str) -> Vec<u8> {
    message(Command::GetFunction { module, name: name.into() }, &[])
}

fn call(function: Handle, arguments: Vec<Datum<Handle>>) -> Vec<u8> {
    message(Command::Call { function, arguments }, &[])
}

fn time(function: Handle, tensor: Handle, number: u32, repeat: usize) -> Vec<u8> {
    let batches = Batches { number, repeat, min_batch: Duration::ZERO };
    message(Command::Time { function, arguments: vec![Datum::Tensor(tensor)], batches }, &[])
}

fn download(session: &mut Session, tensor: Handle) -> Vec<f32> {
    let reply = pollster::block_on(session.respond(&message(Command::Download { tensor }, &[])));
    let (answer, bytes) = decode::<Reply>(&reply).unwrap();
    answer.unwrap();
    bytes.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect()
}

/// Its program `main` calls `callee`, and its kernel `log_abs` is `log(abs(x + 1))`.
fn module_calling(callee: &str) -> Module {
    let log_abs = (Expr::input(0) + Expr::from(1.0)).unary(Unary::Abs).unary(Unary::Log);
    let (mut module, mut program) = (Module::new(), Program::new());
    program.input("x", DataType::F32, None).call(callee, &["x"], &["y"], &[]).unwrap().output("y");
    module.add_kernel("log_abs", Kernel::new("log_abs", log_abs).unwrap());
    module.add_program("main", program);
    module
}

/// A session that holds a tensor, a module and its `main`, as 0, 1 and 2.
fn furnished() -> Session {
    let mut session = session();
    let requests = [upload(), load(&module_calling("log_abs")), get(Some(1), "main")];
    assert_eq!(requests.map(|request| hold(&mut session, &request)), [0, 1, 2]);
    session
}

fn assert_computes(session: &mut Session) {
    let result = hold(session, &call(2, vec![Datum::Tensor(0)]));
    let got = download(session, result);
    assert_eq!(got.len(), VALUES.len());
    for (got, x) in got.into_iter().zip(VALUES) {
        assert!((got - (x + 1.0).abs().ln()).abs() < 1e-6, "{got} for {x}");
    }
}

#[test]
fn an_uploaded_module_computes() {
    assert_computes(&mut furnished());
}

#[test]
fn times_are_by_the_peers_clock() {
    let Ok(Answer::Times(times)) = reply_to(&mut furnished(), &time(2, 0, 4, 3)) else { panic!() };
    assert_eq!(times, [Duration::from_millis(250); 3]);
}

#[test]
fn a_handle_names_one_thing_until_it_is_released() {
    let session = &mut furnished();
    assert_eq!(refusal(session, &call(0, Vec::new())), "the session holds no function 0");
    assert_eq!(refusal(session, &get(Some(2), "main")), "the session holds no module 2");
    let command = Command::Download { tensor: 0 };
    let release = encode(&Request { released: vec![0, 99], command }, &[]).unwrap();
    assert_eq!(refusal(session, &release), "the session holds no tensor 0");
    assert_eq!(hold(session, &upload()), 3);
}

#[test]
fn what_the_process_has_registered_is_out_of_reach() {
    let was_called = Arc::new(AtomicBool::new(false));
    for name in ["app.read_file", SOURCE_HOOK, "onnx.Neg"] {
        let was_called = was_called.clone();
        let note = move |_: &[Value]| Ok(was_called.swap(true, Ordering::Relaxed).into());
        registry::register(name, Function::new(note), true).unwrap();
    }
    let session = &mut furnished();
    for name in ["app.read_file", SOURCE_HOOK] {
        let mut importer = Module::new();
        importer.import(module_calling(name)).unwrap();
        let modules = [module_calling(name), importer].map(|it| hold(session, &load(&it)));
        for request in
            [get(None, name), get(Some(modules[0]), "main"), get(Some(modules[1]), "main")]
        {
            assert_eq!(reply_to(session, &request).unwrap_err().kind, FailureKind::Name);
        }
    }
    let module = hold(session, &load(&module_calling("onnx.Neg")));
    for request in [get(None, "onnx.Neg"), get(Some(module), "main")] {
        let function = hold(session, &request);
        let result = hold(session, &call(function, vec![Datum::Tensor(0)]));
        assert_eq!(download(session, result), VALUES.map(|x| -x));
    }
    assert!(!was_called.load(Ordering::Relaxed));
}

#[test]
fn a_native_library_is_no_module() {
    let library = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let refusal = refusal(&mut session(), &message(Command::LoadModule, &library[..1 << 16]));
    assert!(refusal.contains("does not start as one"), "{refusal}");
}

#[test]
fn a_kernels_name_cannot_carry_source() {
    let mut file = module_calling("log_abs").to_bytes().unwrap();
    file.truncate(file.len() - blake3::OUT_LEN);
    let name = file.windows(12).position(|window| window == b"nameglog_abs").unwrap() + 5;
    file[name..][..7].copy_from_slice(b"\nasm();");
    file.extend(blake3::hash(&file).as_bytes());
    let session = &mut furnished();
    let requests = [
        message(Command::LoadModule, &file),
        get(Some(3), "main"),
        call(4, vec![Datum::Tensor(0)]),
    ];
    let failure = requests.iter().find_map(|request| reply_to(session, request).err()).unwrap();
    assert!(failure.message.contains("asm();"), "{failure}");
}

#[test]
fn another_version_is_named() {
    let refusal = refusal(&mut session(), &[&[VERSION + 1], &upload()[1..]].concat());
    assert!(refusal.contains(&format!("version {} of the protocol", VERSION + 1)), "{refusal}");
}

/// What older and newer releases send. Changing these bytes takes a new version.
#[test]
fn version_1_stays_as_it_is() {
    let head = b"\x01\xa2hreleased\x80gcommand\xa1fupload\xa2edtypegfloat32eshape\x82\x02\x03";
    assert_eq!(upload()[..head.len()], *head);
    let reply = b"\x01\xa1bOk\xa1evalue\xa1ftensor\xa3fhandle\x00edtypegfloat32eshape\x82\x02\x03";
    assert_eq!(pollster::block_on(session().respond(&upload())), reply);
}

#[test]
fn each_limit_is_a_refusal() {
    let session = &mut furnished();
    let mut assert_refused = |request: &[u8], words: &str| {
        let refusal = refusal(session, request);
        assert!(refusal.contains(words), "{refusal}");
    };
    let nested = |depth| (0..depth).fold(Datum::None, |inner, _| Datum::Array(vec![inner]));
    assert_refused(&call(9, vec![nested(MAX_DEPTH + 1)]), "no function 9");
    assert_refused(&call(9, vec![nested(10 * MAX_DEPTH)]), "Recursion");
    assert_refused(&time(2, 0, 1, MAX_REPEAT + 1), "at most 10000 batches");
    let huge = Command::Upload { dtype: DataType::F32, shape: vec![1 << 20, 1 << 20] };
    assert_refused(&message(huge, &[0; 4]), "but there are 4");

    let mut long_head = vec![VERSION];
    let command = Command::GetFunction { module: None, name: "x".repeat(MAX_HEAD_BYTES) };
    ciborium::into_writer(&Request { released: Vec::new(), command }, &mut long_head).unwrap();
    assert_refused(&long_head, "cut or damaged");
    assert_refused(&get(None, &"\0".repeat(MAX_HEAD_BYTES - 99)), "built-in function");

    let (mut oversized, head) = (vec![0; MAX_PAYLOAD_BYTES + 99], upload());
    oversized[..head.len()].copy_from_slice(&head);
    assert_refused(&oversized, "at most 268435456 bytes");
    assert_computes(session);
}

#[test]
fn a_result_too_large_to_send_stays_on_the_peer() {
    let (session, mut module, mut program) = (&mut furnished(), Module::new(), Program::new());
    program.constant("shape", Tensor::from_slice(&[1_i64 << 24, 2, 3], &[3]).unwrap());
    program.input("x", DataType::F32, None).output("y");
    program.call("onnx.Expand", &["x", "shape"], &["y"], &[]).unwrap();
    module.add_program("main", program);
    let module = hold(session, &load(&module));
    let function = hold(session, &get(Some(module), "main"));
    let tensor = hold(session, &call(function, vec![Datum::Tensor(0)]));
    let refusal = refusal(session, &message(Command::Download { tensor }, &[]));
    assert!(refusal.contains("not 402653184"), "{refusal}");
}

#[test]
fn a_session_holds_only_so_much() {
    let (session, request) = (&mut session(), get(None, "onnx.Neg"));
    (0..MAX_HELD).for_each(|_| _ = hold(session, &request));
    assert!(refusal(session, &request).contains("at most 65536"));
    let command = Command::GetFunction { module: None, name: "onnx.Neg".into() };
    hold(session, &encode(&Request { released: vec![7], command }, &[]).unwrap());
}

fn samples() -> [Vec<u8>; 8] {
    let settings = [Datum::Str("axes".into()), Datum::Array(vec![Datum::Int(1)])];
    [
        message(Command::Describe, &[]),
        message(Command::Download { tensor: 0 }, &[]),
        upload(),
        load(&module_calling("log_abs")),
        get(Some(1), "main"),
        call(2, vec![Datum::Tensor(0)]),
        call(3, [&[Datum::Tensor(0)], &settings[..]].concat()),
        time(2, 0, 1, 1),
    ]
}

#[test]
fn a_message_cut_anywhere_is_refused() {
    let session = &mut furnished();
    hold(session, &get(None, "dftops.sum"));
    for whole in samples() {
        (0..whole.len()).for_each(|len| _ = refusal(session, &whole[..len]));
        reply_to(session, &whole).unwrap();
    }
    assert_computes(session);
}

#[test]
fn damaged_messages_get_replies_and_leave_the_session_whole() {
    const ROUNDS: u64 = 200;

    let (samples, mut outcomes) = (samples(), [0; 3]);
    for seed in 0..ROUNDS {
        let (mut random, session) = (Xoshiro256PlusPlus::seed_from_u64(seed), &mut furnished());
        hold(session, &get(None, "dftops.sum"));
        for sample in samples.iter().cycle().take(200) {
            let damaged = damaged(sample, &mut random);
            if decode(&damaged).is_ok_and(|(request, _)| is_disruptive(&request)) {
                continue;
            }
            let reply = reply_to(session, &damaged);
            outcomes[usize::from(reply.is_ok())] += 1;
            // What a damaged module holds is not checked until it is linked and run.
            if let Ok(Answer::Held(module)) = reply
                && let Ok(Answer::Held(main)) = reply_to(session, &get(Some(module), "main"))
            {
                _ = reply_to(session, &call(main, vec![Datum::Tensor(0)]));
                outcomes[2] += 1;
            }
        }
        assert_computes(session);
    }
    assert!(outcomes.iter().all(|&count| count > ROUNDS / 10), "refused, done, run: {outcomes:?}");
}

/// Whether obeying it would drop what the test checks, or take hours.
fn is_disruptive(Request { released, command }: &Request) -> bool {
    let is_long = |batches: &Batches| batches.number > 99 || !batches.min_batch.is_zero();
    !released.is_empty() || matches!(command, Command::Time { batches, .. } if is_long(batches))
}

/// A module gets a new hash, so that the damage reaches its reader.
fn damaged(sample: &[u8], random: &mut Xoshiro256PlusPlus) -> Vec<u8> {
    let file_start = sample.windows(8).position(|window| window == b"dftopsmd");
    let mut bytes = sample[..sample.len() - file_start.map_or(0, |_| blake3::OUT_LEN)].to_vec();
    for _ in 0..random.random_range(1..3) {
        let at = random.random_range(0..bytes.len());
        match random.random_range(0..5) {
            0 => bytes[at] ^= 1 << random.random_range(0..8),
            1 => bytes[at] = random.random(),
            2 => bytes.insert(at, random.random()),
            3 => _ = bytes.remove(at),
            // In CBOR, the same kind of item with the largest number or length.
            _ => _ = bytes.splice(at..=at, [&[bytes[at] & 0xe0 | 27], &[0xff; 8][..]].concat()),
        }
    }
    if let Some(start) = file_start {
        bytes.extend(blake3::hash(&bytes[start..]).as_bytes());
    }
    bytes
}
