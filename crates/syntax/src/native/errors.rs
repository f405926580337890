//! The parser's errors, with the fix for each common mistake. Source text is never quoted beyond a name or a symbol, since
//! it may be a secret.

use super::lexer::{STAR, Token, TokenKind};
use super::parser::Parser;
use crate::Diagnostic;

const WRAP: &str = "to continue an expression on another line, put parentheses around the whole of it";

impl Parser<'_> {
    /// The next token is not what is `wanted`. If it is no token at all, that is the better thing to say.
    #[cold]
    pub(super) fn unexpected(&mut self, summary: &str, wanted: &str) -> Diagnostic {
        self.unexpected_with(summary, wanted, None)
    }

    fn unexpected_with(&mut self, summary: &str, wanted: &str, hint: Option<&str>) -> Diagnostic {
        let token = self.peek();
        let found = match token.kind {
            TokenKind::Invalid => return self.invalid_token(token),
            TokenKind::End => "the end of the text".to_owned(),
            TokenKind::Newline | TokenKind::UnclosedQuote => "the end of the line".to_owned(),
            TokenKind::Identifier => "a name".to_owned(),
            TokenKind::Number => "a number".to_owned(),
            TokenKind::OpenQuote | TokenKind::OpenHeredoc | TokenKind::Text => "a string".to_owned(),
            _ => format!("\"{}\"", self.text(token)),
        };
        let mut error =
            Diagnostic::error(summary, format!("Expected {wanted}, but found {found}.")).at(self.span(token));
        error.hint = hint.map(str::to_owned);
        error
    }

    fn invalid_token(&self, token: Token) -> Diagnostic {
        let text = self.text(token);
        let first = text.chars().next().unwrap_or_default();
        let span = self.span(Token { end: token.start + first.len_utf8() as u32, ..token });
        let hint = match first {
            '/' => {
                return Diagnostic::error("Argument or block definition required", "This comment has no */ to end it.")
                    .at(span);
            }
            '<' => {
                let detail = "A heredoc starts with << or <<- and an unquoted word, with nothing after it on the line, not even a space.";
                return Diagnostic::error("Invalid expression", detail).at(span);
            }
            '\'' | '`' | '“' | '”' | '‘' | '’' => "strings take straight double quotes: \"text\"",
            ';' => "put each argument on its own line, and commas between the items of a list or an object",
            '&' => "write && for \"and\"; there are no bitwise operators",
            '|' => "write || for \"or\"; there are no bitwise operators",
            '^' => "write pow(base, exponent) for a power; there are no bitwise operators",
            '$' => "${...} is only for use inside a string; here, write the expression alone",
            '\\' => WRAP,
            '\r' => "save the file with LF or CRLF line endings",
            _ if first.is_whitespace() => "replace it with an ordinary space",
            _ => "remove it, or put the text in quotes",
        };
        let shown = if first.is_ascii_graphic() { first.to_string() } else { format!("U+{:04X}", u32::from(first)) };
        let summary = if "&|^~".contains(first) { "Unsupported operator" } else { "Invalid character" };
        Diagnostic::error(summary, format!("The character {shown} has no meaning here.")).at(span).hint(hint)
    }

    #[cold]
    pub(super) fn unclosed(&self, open: Token) -> Diagnostic {
        let (summary, close) = match open.kind {
            TokenKind::OpenBracket => ("Unterminated tuple constructor expression", "]"),
            TokenKind::OpenParenthesis => ("Unterminated function call", ")"),
            TokenKind::OpenBrace => ("Unclosed configuration block", "}"),
            _ => ("Unclosed template interpolation sequence", "}"),
        };
        Diagnostic::error(summary, format!("This {} has no {close} to close it.", self.text(open))).at(self.span(open))
    }

    /// Like Terraform, this points at the bracket that does close `open`, or at the end of the text.
    #[cold]
    pub(super) fn unclosed_index(&mut self, open: Token) -> Diagnostic {
        let error = self.unexpected("Missing close bracket on index", "a closing bracket after the key");
        let found = self.peek();
        let line = |token: Token| self.source[..token.start as usize].matches('\n').count() + 1;
        match self.closing_bracket() {
            Some(close) if found.kind != TokenKind::Invalid && line(close) != line(found) => {
                let detail = format!("The [ on line {} has no ] after its key.", line(open));
                Diagnostic::error("Missing close bracket on index", detail)
                    .at(self.span(close))
                    .related(self.span(open), "opened here")
            }
            _ => error,
        }
    }

    /// The `]` for a `[` that is open here, or else the end of the text.
    fn closing_bracket(&self) -> Option<Token> {
        let mut depth = 1;
        for &token in &self.tokens[self.index..] {
            match token.kind {
                TokenKind::OpenBracket => depth += 1,
                TokenKind::CloseBracket if depth > 1 => depth -= 1,
                TokenKind::CloseBracket | TokenKind::End => return Some(token),
                _ => {}
            }
        }
        None
    }

    #[cold]
    pub(super) fn missing_item_name(&mut self) -> Diagnostic {
        let is_quoted = self.peek().kind == TokenKind::OpenQuote;
        let summary = if is_quoted { "Invalid argument name" } else { "Argument or block definition required" };
        let hint = match self.peek().kind {
            TokenKind::OpenQuote => Some("the name of an argument or of a block type takes no quotes"),
            TokenKind::CloseBrace => Some("this brace closes nothing: remove it, or look for a missing { above"),
            TokenKind::OpenBrace if self.source[..self.peek().start as usize].trim().is_empty() => {
                Some("if this file is JSON, its name must end in .json")
            }
            TokenKind::Operator(_) | TokenKind::Question | TokenKind::Colon | TokenKind::Dot => Some(WRAP),
            _ => None,
        };
        self.unexpected_with(summary, "the name of an argument or of a block type", hint)
    }

    #[cold]
    pub(super) fn neither_argument_nor_block(&mut self, name: Token) -> Diagnostic {
        let name = self.text(name);
        let hint = format!("write {name} = VALUE for an argument, or {name} {{ on one line for a block");
        self.unexpected_with("Argument or block definition required", "an equals sign or an opening brace", Some(&hint))
    }

    #[cold]
    pub(super) fn missing_block_brace(&mut self) -> Diagnostic {
        let hint = match self.peek().kind {
            TokenKind::Newline => Some("put the { on the same line as the block's type and labels"),
            TokenKind::Equals => Some("a block takes no equals sign, and an argument's name is one word"),
            _ => None,
        };
        self.unexpected_with("Invalid block definition", "a label or an opening brace", hint)
    }

    #[cold]
    pub(super) fn unended_line(&mut self, is_after_block: bool) -> Diagnostic {
        let summary = match self.peek().kind {
            _ if is_after_block => "Missing newline after block definition",
            TokenKind::Comma => "Unexpected comma after argument",
            _ => "Missing newline after argument",
        };
        let hint = match self.peek().kind {
            TokenKind::Comma => Some("remove the comma: new lines separate arguments and blocks"),
            TokenKind::CloseBrace => Some("put the closing brace on a line of its own"),
            TokenKind::Equals => Some("write == to compare two values"),
            TokenKind::Identifier if self.previous.kind == TokenKind::CloseQuote => {
                Some("write \\\" for a quote inside a string")
            }
            _ => None,
        };
        self.unexpected_with(summary, "the end of the line", hint)
    }

    #[cold]
    pub(super) fn missing_expression(&mut self) -> Diagnostic {
        let hint = match self.peek().kind {
            TokenKind::Newline if self.previous.kind == TokenKind::Equals => {
                Some("start the value on the line of its equals sign")
            }
            TokenKind::Newline => Some(WRAP),
            TokenKind::Operator(_) | TokenKind::Question | TokenKind::Colon
                if self.previous.kind == TokenKind::Newline =>
            {
                Some(WRAP)
            }
            STAR if self.previous.kind == STAR => Some("write pow(base, exponent) for a power"),
            _ if self.previous.kind == TokenKind::OpenInterpolation => Some("for a literal ${, write $${"),
            _ => None,
        };
        let summary = if self.peek().kind == TokenKind::End { "Missing expression" } else { "Invalid expression" };
        self.unexpected_with(summary, "a value", hint)
    }

    #[cold]
    pub(super) fn key_without_value(&mut self, open: Token) -> Diagnostic {
        let hint = match self.peek().kind {
            TokenKind::End => return self.unclosed(open),
            TokenKind::OpenBrace => Some("an object holds no blocks: write NAME = { ... }"),
            TokenKind::OpenQuote => Some("if a block starts here, an object above it lacks its closing brace"),
            TokenKind::Comma | TokenKind::CloseBrace => Some("a list takes square brackets: [a, b]"),
            _ => None,
        };
        let summary = match self.peek().kind {
            TokenKind::Newline | TokenKind::Comma => "Missing attribute value",
            _ => "Missing key/value separator",
        };
        self.unexpected_with(summary, "an equals sign after the key", hint)
    }

    #[cold]
    pub(super) fn invalid_step(&mut self) -> Diagnostic {
        let next = self.peek();
        let interpolates =
            self.tokens[self.index..].iter().take(3).any(|token| token.kind == TokenKind::OpenInterpolation);
        let computed = self.text(next) == "$" || (next.kind == TokenKind::OpenQuote && interpolates);
        let hint = match next.kind {
            _ if computed => Some(
                "references are static, so a block's name cannot be built from a string. Look the block up in a table:\n\
                 locals { table = { a = TYPE.a, b = TYPE.b } }\n\
                 and write local.table[KEY]. To index a map or an object, write VALUE[KEY]",
            ),
            TokenKind::OpenQuote => Some("a quoted key goes in brackets, with no dot: VALUE[\"key\"]"),
            TokenKind::OpenBracket => Some("remove the dot before the bracket"),
            TokenKind::Number => Some("two indexes in a row need brackets: VALUE[0][1]"),
            STAR => Some("one splat inside another needs the form [*]"),
            _ => None,
        };
        let summary = match next.kind {
            TokenKind::Number => "Invalid legacy index syntax",
            STAR => "Nested splat expression not allowed",
            _ => "Invalid attribute name",
        };
        let mut error = self.unexpected(summary, "a name after the dot");
        error.hint = hint.map(str::to_owned).or(error.hint.take());
        error
    }

    #[cold]
    pub(super) fn unquoted_key(&mut self, summary: &str) -> Diagnostic {
        let hint = "a shell removes double quotes; keep them with single ones: 'TYPE.NAME[\"key\"]'";
        self.unexpected_with(summary, "a number or a quoted key", Some(hint))
    }

    #[cold]
    pub(super) fn unclosed_template(&mut self, open: Token) -> Diagnostic {
        if open.kind != TokenKind::OpenHeredoc {
            let hint = "close the string on this line; for several lines, write \\n or use a heredoc (<<-EOT)";
            return self.unexpected_with("Unterminated template string", "a closing quote", Some(hint));
        }
        let marker = self.text(open).trim_start_matches(['<', '-']).trim_end();
        let ends_in_marker = self.text(self.previous).trim() == marker;
        let hint = if ends_in_marker { Some("add a newline after the closing marker") } else { None };
        self.unexpected_with("Unterminated template string", &format!("a line that holds only {marker}"), hint)
    }

    /// `word` is the first one after `open`.
    #[cold]
    pub(super) fn unclosed_sequence(&mut self, open: Token, word: &str) -> Diagnostic {
        if open.kind == TokenKind::OpenInterpolation
            && matches!(self.peek().kind, TokenKind::End | TokenKind::OpenQuote)
        {
            return self.unclosed(open);
        }
        let opener = &self.text(open)[..1];
        let hint =
            format!("if this is meant for a shell or another language, write {opener}{opener}{{ to keep it as text");
        let summary = match open.kind {
            TokenKind::OpenInterpolation => "Extra characters after interpolation expression".to_owned(),
            _ => format!("Extra characters in {word} marker"),
        };
        self.unexpected_with(&summary, "a closing brace", Some(&hint))
    }

    /// `escape` is the rest of the token, from its backslash on.
    #[cold]
    pub(super) fn invalid_escape(&self, token: Token, escape: &str) -> Diagnostic {
        let start = token.end - escape.len() as u32;
        let span = self.span(Token { start, end: start + escape.ceil_char_boundary(2) as u32, ..token });
        let detail = r#"A backslash starts one of \n, \r, \t, \", \\, \uXXXX and \UXXXXXXXX."#;
        let hint =
            if escape.starts_with("\\${") { "for a literal ${, write $${" } else { r"for a backslash, write \\" };
        Diagnostic::error("Invalid escape sequence", detail).at(span).hint(hint)
    }
}
