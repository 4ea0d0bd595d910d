//! Splits a demangled name just enough to tell what is inside which brackets.

#[derive(Clone, Copy)]
pub struct Token<'a> {
    /// A name with its `::` qualifiers, or one other character.
    pub text: &'a str,
    /// How many brackets of any kind are open around it. A bracket is outside its own pair.
    pub depth: usize,
    /// Whether one of those is a parenthesis or a brace, as around parameters.
    pub in_parameters: bool,
}

impl<'a> Token<'a> {
    pub fn is_name(&self) -> bool {
        self.text.starts_with(is_name_character)
    }

    pub fn unqualified(&self) -> &'a str {
        self.text.rsplit("::").next().unwrap_or(self.text)
    }
}

fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || "_:$.~".contains(character)
}

pub fn split(mut rest: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    let mut open = OpenBrackets::default();
    while !rest.is_empty() {
        let text;
        (text, rest) = rest.split_at(token_length(rest));
        open.close(text);
        tokens.push(Token { text, depth: open.all.len(), in_parameters: open.parentheses > 0 });
        open.open(text);
    }
    tokens
}

fn token_length(text: &str) -> usize {
    let name = text.find(|character| !is_name_character(character)).unwrap_or(text.len());
    if name == 0 {
        return text.chars().next().map_or(0, char::len_utf8);
    }
    if text[..name].rsplit("::").next() != Some("operator") {
        return name;
    }
    // The symbol of an operator is no bracket, and the space in `operator new` ends no return type.
    let symbol = &text[name..];
    let parameters = symbol.bytes().take(" delete[](".len()).position(|byte| byte == b'(');
    name + if symbol.starts_with("()") { 2 } else { parameters.unwrap_or(0) }
}

/// Angle brackets count only outside parentheses, inside which they may be comparisons.
#[derive(Default)]
struct OpenBrackets {
    all: Vec<u8>,
    parentheses: usize,
}

impl OpenBrackets {
    fn open(&mut self, token: &str) {
        match token.as_bytes() {
            &[bracket @ (b'(' | b'{' | b'[')] => {
                self.all.push(bracket);
                self.parentheses += 1;
            }
            b"<" if self.parentheses == 0 => self.all.push(b'<'),
            _ => {}
        }
    }

    fn close(&mut self, token: &str) {
        match token {
            ")" | "}" | "]" if self.parentheses > 0 => self.parentheses -= 1,
            ">" if self.parentheses == 0 => {}
            _ => return,
        }
        self.all.pop();
    }
}
