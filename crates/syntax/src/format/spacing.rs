//! Whether a space separates two tokens on a line. Only neighbours decide, never the tree.

use crate::native::lexer::{MINUS, Token, TokenKind};

/// `before` is what precedes `left` on its line.
pub(super) fn space_between(source: &str, before: Option<TokenKind>, left: Token, right: TokenKind) -> bool {
    use TokenKind::*;
    match (left.kind, right) {
        (_, Newline | Dot | Comma | Ellipsis) | (Dot, _) => false,
        (Identifier, OpenParenthesis | DoubleColon) | (DoubleColon, Identifier) => false,
        (Comma, _) => true,
        (Text | OpenQuote | OpenHeredoc, _) | (_, Text | CloseQuote | CloseHeredoc) => false,
        // `for x in [a]` is no index.
        (Identifier, _) if before == Some(Identifier) && left.text(source) == "in" => true,
        (Identifier | Number, OpenBracket) => false,
        (closer, OpenBracket) if closer.depth_change() < 0 => false,
        (Bang, _) => false,
        (MINUS, _) => !before.is_none_or(precedes_negation),
        (OpenBrace, CloseBrace) => false,
        (OpenBrace, _) | (_, CloseBrace) => true,
        (OpenInterpolation | OpenDirective, OpenBrace) | (CloseBrace, CloseSequence) => true,
        (CloseSequence, OpenInterpolation | OpenDirective) => false,
        (left, right) => left.depth_change() <= 0 && right.depth_change() >= 0,
    }
}

// `=>`, `${` and keywords are absent on purpose: Terraform writes `k => - 1`.
fn precedes_negation(kind: TokenKind) -> bool {
    use TokenKind::*;
    matches!(kind, OpenParenthesis | OpenBrace | OpenBracket | Equals | Colon | Comma | Question | Operator(_) | Bang)
}
