//! Straight-line code for linear maps.
//!
//! A product with a constant is not computed on its own. It stays with the value as a pending
//! factor, until a sum takes it in: `p a + q b` is `p (a + (q / p) b)`, one fused instruction.

/// `factor` times the result of statement number `statement`.
#[derive(Clone, Copy, PartialEq)]
pub struct Term {
    factor: f64,
    statement: usize,
}

impl Term {
    pub const ZERO: Self = Self { factor: 0.0, statement: 0 };

    pub fn times(self, factor: f64) -> Self {
        Self { factor: self.factor * factor, ..self }
    }
}

/// A complex value: the real part, then the imaginary.
pub type Value = [Term; 2];

#[derive(Clone, Copy, PartialEq)]
enum Statement {
    LoadSample(usize),
    LoadPair(usize),
    /// The real or the imaginary part of a pair that was loaded.
    Part(usize, &'static str),
    /// `left + ratio right`
    Sum {
        left: usize,
        ratio: f64,
        right: usize,
    },
    /// To an element, by a method of `Elements`.
    Store(&'static str, usize, Term),
}

#[derive(Default)]
pub struct Code(Vec<Statement>);

impl Code {
    pub fn load_sample(&mut self, j: usize) -> Term {
        self.once(Statement::LoadSample(j))
    }

    pub fn load_pair(&mut self, j: usize) -> Value {
        let pair = self.once(Statement::LoadPair(j)).statement;
        ["re", "im"].map(|part| self.once(Statement::Part(pair, part)))
    }

    pub fn store_sample(&mut self, j: usize, sample: Term) {
        self.0.push(Statement::Store("store_sample", j, sample));
    }

    pub fn store_bin(&mut self, k: usize, [re, im]: Value) {
        self.0.extend([Statement::Store("store_re", k, re), Statement::Store("store_im", k, im)]);
    }

    pub fn sum(&mut self, a: Term, b: Term) -> Term {
        if b.factor == 0.0 || a.statement == b.statement {
            return Term { factor: a.factor + b.factor, ..a };
        } else if a.factor == 0.0 {
            return b;
        }
        let statement = |a: Term, b: Term| Statement::Sum {
            left: a.statement,
            ratio: b.factor / a.factor,
            right: b.statement,
        };
        // Best is a sum that is known already, and then a pending factor that costs nothing.
        let merit = |a: Term, b| {
            (self.0.contains(&statement(a, b)), a.factor == 1.0, a.factor == -1.0, a.factor.abs())
        };
        let (a, b) = if merit(a, b) >= merit(b, a) { (a, b) } else { (b, a) };
        self.once(statement(a, b)).times(a.factor)
    }

    fn once(&mut self, statement: Statement) -> Term {
        let number = self.0.iter().position(|&known| known == statement).unwrap_or(self.0.len());
        if number == self.0.len() {
            self.0.push(statement);
        }
        Term { factor: 1.0, statement: number }
    }

    /// The statements that some store depends on. Each store comes as soon as its value and all loads
    /// have, so that the code can work in place.
    fn schedule(&self) -> Vec<(usize, Statement)> {
        let mut is_read = vec![false; self.0.len()];
        let mut statements = Vec::new();
        for (number, &statement) in self.0.iter().enumerate().rev() {
            match statement {
                Statement::Store(_, _, term) => is_read[term.statement] |= term.factor != 0.0,
                _ if !is_read[number] => continue,
                Statement::LoadSample(_) | Statement::LoadPair(_) => {}
                Statement::Part(pair, _) => is_read[pair] = true,
                Statement::Sum { left, right, .. } => {
                    (is_read[left], is_read[right]) = (true, true)
                }
            }
            statements.push((number, statement));
        }
        let is_load = |statement: &Statement| {
            matches!(statement, Statement::LoadSample(_) | Statement::Part(..))
        };
        let last_load = self.0.iter().rposition(is_load).unwrap_or(0);
        statements.sort_by_key(|&(number, statement)| match statement {
            Statement::Store(_, _, term) => (term.statement.max(last_load), number),
            _ => (number, 0),
        });
        statements
    }

    /// As an implementation of `Codelet` for the type `name`.
    pub fn render(&self, name: &str, elements: usize) -> String {
        let statements = self.schedule();
        let instructions = statements
            .iter()
            .filter(|(_, statement)| matches!(statement, Statement::Sum { .. }))
            .count();
        let body: String = statements
            .iter()
            .map(|&(number, statement)| source_line(number, statement) + "\n")
            .collect();
        format!(
            "impl Codelet for {name} {{
                const ELEMENTS: usize = {elements};
                const INSTRUCTIONS: usize = {instructions};
                #[inline(always)]
                unsafe fn apply<V: Vector>(line: &mut impl Elements<V>) {{ unsafe {{\n{body}}} }}
            }}\n"
        )
    }
}

fn source_line(number: usize, statement: Statement) -> String {
    let expression = match statement {
        Statement::Store(method, index, Term { factor, statement }) => {
            let value = match factor {
                0.0 => "V::constant(0.0)".to_owned(),
                1.0 => format!("v{statement}"),
                _ => format!("v{statement}.mul(V::constant({factor:?}))"),
            };
            return format!("line.{method}({index}, {value});");
        }
        Statement::LoadSample(j) => format!("line.load_sample({j})"),
        Statement::LoadPair(j) => format!("line.load({j})"),
        Statement::Part(pair, part) => format!("v{pair}.{part}"),
        Statement::Sum { left, ratio, right } => match ratio {
            1.0 => format!("v{left}.add(v{right}).pin()"),
            -1.0 => format!("v{left}.sub(v{right}).pin()"),
            0.0.. => format!("v{right}.mul_add(V::constant({ratio:?}), v{left}).pin()"),
            _ => format!("v{right}.neg_mul_add(V::constant({:?}), v{left}).pin()", -ratio),
        },
    };
    format!("let v{number} = {expression};")
}
