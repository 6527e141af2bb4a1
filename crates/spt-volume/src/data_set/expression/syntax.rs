//! Expressions as users write them. They can compute, and do nothing else.

use super::kernels::Binary;
use std::fmt;
use std::str::FromStr;

/// These two limits keep the recursion over an expression well inside a thread's stack.
const MOST_CHARACTERS: usize = 2000;
const MOST_NESTED: usize = 40;

/// A formula over variables, such as `mag(U, V) * 3.6`. It parses from text, and prints as that text.
///
/// ```
/// use spt_volume::data_set::Expression;
///
/// assert!("where(T > 273.15, QCLOUD, 0)".parse::<Expression>().is_ok());
/// assert!("2 * (T + ".parse::<Expression>().unwrap_err().contains("column 10"));
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Expression {
    text: String,
    pub(super) root: Term,
}

/// A name, and the byte of the text at which it starts.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Name {
    pub text: String,
    pub at: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Term {
    Number(f64),
    /// With the index of one of its components, if any.
    Variable(Name, Option<usize>),
    Call(Name, Vec<Term>),
    Negated(Box<Term>),
    Binary(Binary, Box<[Term; 2]>),
}

fn binary(operation: Binary, left: Term, right: Term) -> Term {
    Term::Binary(operation, Box::new([left, right]))
}

peg::parser! {
    grammar grammar() for str {
        pub rule expression() -> Term = precedence! {
            a:(@) "|" b:@ { binary(Binary::Or, a, b) }
            --
            a:(@) "&" b:@ { binary(Binary::And, a, b) }
            --
            term:comparison() { term }
        }

        // `a < b < c` is refused, since it would not mean what it seems to.
        rule comparison() -> Term = left:arithmetic() rest:(how:comparator() right:arithmetic() { (how, right) })? {
            match rest {
                Some((how, right)) => binary(how, left, right),
                None => left,
            }
        }

        rule comparator() -> Binary
            = "<=" { Binary::AtMost } / ">=" { Binary::AtLeast } / "==" { Binary::Equal }
            / "!=" { Binary::Unequal } / "<" { Binary::Less } / ">" { Binary::Greater }

        rule arithmetic() -> Term = precedence! {
            a:(@) "+" b:@ { binary(Binary::Add, a, b) }
            a:(@) "-" b:@ { binary(Binary::Subtract, a, b) }
            --
            a:(@) "*" !"*" b:@ { binary(Binary::Multiply, a, b) }
            a:(@) "/" b:@ { binary(Binary::Divide, a, b) }
            --
            _ "-" a:(@) { Term::Negated(Box::new(a)) }
            _ "+" a:(@) { a }
            --
            a:@ ("^" / "**") b:(@) { binary(Binary::Power, a, b) }
            --
            _ term:atom() _ { term }
        }

        rule atom() -> Term
            = value:number() { Term::Number(value) }
            / "(" term:expression() ")" { term }
            / name:name() _ "(" arguments:(expression() ++ ",") ")" { Term::Call(name, arguments) }
            / name:name() index:("[" index:index() "]" { index })? { Term::Variable(name, index) }

        rule digits() = ['0'..='9']+

        rule index() -> usize = quiet!{ text:$(digits()) {? text.parse().or(Err("an index")) } } / expected!("an index")

        rule number() -> f64
            = quiet!{
                text:$((digits() ("." digits()?)? / "." digits()) (['e' | 'E'] ['+' | '-']? digits())?)
                {? text.parse().or(Err("a number")) }
            }
            / expected!("a number")

        rule name() -> Name
            = quiet!{ at:position!() text:(word() / quoted('`') / quoted('"') / quoted('\'')) { Name { text: text.into(), at } } }
            / expected!("a name")

        rule word() -> &'input str = $([c if c.is_alphabetic() || c == '_'] [c if c.is_alphanumeric() || c == '_']*)

        rule quoted(mark: char) -> &'input str = [c if c == mark] text:$([c if c != mark]+) [c if c == mark] { text }

        rule _ = quiet!{ [c if c.is_whitespace()]* }
    }
}

/// `complaint`, and under it `text` with a mark at the byte `at`.
fn point_at(text: &str, at: usize, complaint: &str) -> String {
    let before = text[..at].chars().count();
    let line = text.replace(char::is_whitespace, " ");
    format!("at column {}, {complaint}\n  {line}\n  {}^", before + 1, " ".repeat(before))
}

/// At least how deeply the parser recurses: once for each open bracket, and for each sign or power since.
fn nesting(text: &str) -> usize {
    let mut outer = Vec::new();
    let mut depth = 0;
    let mut deepest = 0;
    let mut follows_operand = false;
    let mut last = ' ';
    for character in text.chars().filter(|c| !c.is_whitespace()) {
        match character {
            '(' => {
                outer.push(depth);
                depth += 1;
            }
            ')' => depth = outer.pop().unwrap_or(0),
            '+' | '-' | ',' if follows_operand => depth = outer.last().map_or(0, |outer| outer + 1),
            '+' | '-' | '^' => depth += 1,
            '*' if last == '*' => depth += 1,
            _ => {}
        }
        // The sign of an exponent ends no term, so it is taken for one that nests.
        follows_operand =
            character == ')' || (character.is_alphanumeric() && !matches!(character, 'e' | 'E'));
        last = character;
        deepest = deepest.max(depth);
    }
    deepest
}

impl FromStr for Expression {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.chars().count() > MOST_CHARACTERS || nesting(text) > MOST_NESTED {
            return Err(format!(
                "an expression has at most {MOST_CHARACTERS} characters, and nests at most {MOST_NESTED} deep"
            ));
        }
        let root = grammar::expression(text).map_err(|error| {
            let expects = |token: &str| error.expected.tokens().any(|own| own == token);
            let wanted = match () {
                () if expects("a name") => "a number, a name or `(`",
                () if expects("an index") => "the index of a component",
                () if expects("\"]\"") => "`]`",
                () if expects("\")\"") => "an operator or `)`",
                () => "an operator",
            };
            point_at(text, error.location.offset, &format!("expected {wanted}"))
        })?;
        Ok(Self { text: text.into(), root })
    }
}

impl fmt::Display for Expression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Expression {
    /// A `complaint` that points at `name`.
    pub(super) fn blame(&self, name: &Name, complaint: &str) -> String {
        point_at(&self.text, name.at, complaint)
    }

    /// All its terms, from left to right.
    fn terms(&self) -> impl Iterator<Item = &Term> {
        let mut waiting = vec![&self.root];
        std::iter::from_fn(move || {
            let term = waiting.pop()?;
            match term {
                Term::Call(_, arguments) => waiting.extend(arguments.iter().rev()),
                Term::Binary(_, sides) => waiting.extend(sides.iter().rev()),
                Term::Negated(inner) => waiting.push(inner),
                Term::Number(_) | Term::Variable(..) => {}
            }
            Some(term)
        })
    }

    /// The names of the variables that it uses, some perhaps twice.
    pub(crate) fn variables(&self) -> impl Iterator<Item = &str> {
        self.terms()
            .filter_map(|term| if let Term::Variable(name, _) = term { Some(&*name.text) } else { None })
    }

    /// Whether it takes a derivative.
    pub(crate) fn differentiates(&self) -> bool {
        self.terms().any(
            |term| matches!(term, Term::Call(name, _) if super::calculus::FUNCTIONS.contains(&&*name.text)),
        )
    }
}
