package nexus

import (
	"errors"
	"strings"
)

// Kind classifies a [Token].
type Kind uint8

// The kinds of token. End follows the last token of a command.
const (
	End    Kind = iota
	Word        // a bare run of characters
	Quoted      // a string in single or double quotes, given without them
	Punct       // one of = , ( ) { }
)

// Token is one item of a command.
type Token struct {
	Kind Kind
	Text string
	Line int
	// StartsLine is set if a line break outside a comment precedes the token,
	// which is what ends a row of an interleaved matrix.
	StartsLine bool
}

// Is reports whether t is the given keyword, in any case, or punctuation mark.
func (t Token) Is(keyword string) bool {
	return t.Kind != Quoted && strings.EqualFold(t.Text, keyword)
}

// IsName reports whether t can name a taxon.
func (t Token) IsName() bool { return t.Kind == Word || t.Kind == Quoted }

// TaxonKey maps the spellings of one taxon, a_b and 'a b', to the same string.
func TaxonKey(name string) string { return strings.ReplaceAll(name, "_", " ") }

// Lexer cuts the text of a command into tokens and drops its comments. A
// comment ends a word. Copying a Lexer saves its position.
//
// The standard makes - + * / and a few more into punctuation. Real files use
// them bare in names, so here they are letters.
type Lexer struct {
	Text string // what is left to read
	Line int    // the line on which Text starts
}

// Next returns the next token, or one of kind End.
func (l *Lexer) Next() Token {
	tok := Token{StartsLine: l.skipSpace()}
	tok.Line = l.Line
	if l.Text == "" {
		return tok
	}
	n := 1
	switch c := l.Text[0]; {
	case c == '\'' || c == '"':
		// A Reader hands out only commands whose quotes are closed.
		tok.Text, n, _ = Unquote(l.Text)
		tok.Kind = Quoted
		l.Line += strings.Count(l.Text[:n], "\n")
	case isPunct(c):
		tok.Kind, tok.Text = Punct, l.Text[:1]
	default:
		for n < len(l.Text) && !endsWord[l.Text[n]] {
			n++
		}
		tok.Kind, tok.Text = Word, l.Text[:n]
	}
	l.Text = l.Text[n:]
	return tok
}

// Peek returns the next token without consuming it.
func (l *Lexer) Peek() Token {
	ahead := *l
	return ahead.Next()
}

// Accept consumes the next token if it is the given keyword or mark.
func (l *Lexer) Accept(keyword string) bool {
	ahead := *l
	if !ahead.Next().Is(keyword) {
		return false
	}
	*l = ahead
	return true
}

// skipSpace passes blanks and comments, and reports whether it met a line break.
func (l *Lexer) skipSpace() (newline bool) {
	for l.Text != "" {
		switch c := l.Text[0]; {
		case c == '[':
			n, _ := CommentLen(l.Text)
			l.Line += strings.Count(l.Text[:n], "\n")
			l.Text = l.Text[n:]
			continue
		case c == '\n':
			l.Line++
			newline = true
		case c > ' ':
			return newline
		}
		l.Text = l.Text[1:]
	}
	return newline
}

func isPunct(c byte) bool { return strings.IndexByte("=,(){}", c) >= 0 }

var endsWord = func() (table [256]bool) {
	for c := range table {
		table[c] = c <= ' ' || c == '[' || isPunct(byte(c))
	}
	return table
}()

// CommentLen returns the length of the comment that opens s, nested comments
// and both brackets included. An unclosed comment takes all of s.
func CommentLen(s string) (int, error) {
	depth := 0
	for i := range len(s) {
		switch s[i] {
		case '[':
			depth++
		case ']':
			if depth--; depth == 0 {
				return i + 1, nil
			}
		}
	}
	return len(s), errors.New("a comment is not closed")
}

// Unquote decodes the quoted string that opens s, in which a doubled quote
// stands for one, and returns the bytes that it took. An unclosed string takes
// all of s.
func Unquote(s string) (text string, n int, err error) {
	quote, doubled := s[:1], false
	for n = 1; ; n++ {
		i := strings.Index(s[n:], quote)
		if i < 0 {
			return s[1:], len(s), errors.New("a quote is not closed")
		}
		if n += i + 1; !strings.HasPrefix(s[n:], quote) {
			break
		}
		doubled = true
	}
	if text = s[1 : n-1]; doubled {
		text = strings.ReplaceAll(text, quote+quote, quote)
	}
	return text, n, nil
}
