package tree

import (
	"strings"

	"github.com/ramus-phylo/ramus/internal/nexus"
)

// appendParsedAnnotations adds the entries of a comment, given without its
// brackets. A comment that does not start with & is prose and has none.
func appendParsedAnnotations(dst []Annotation, comment string) []Annotation {
	separator := byte(',')
	rest, ok := strings.CutPrefix(comment, "&&NHX")
	if ok {
		separator = ':'
	} else if rest, ok = strings.CutPrefix(comment, "&"); !ok {
		return dst
	}
	for rest != "" && len(dst) <= maxAnnotations {
		var entry string
		entry, rest = cutOutside(rest, separator)
		key, value := cutOutside(entry, '=')
		if key = unquoteField(key); key != "" {
			dst = append(dst, Annotation{key, unquoteField(value)})
		}
	}
	return dst
}

// cutOutside cuts s at the first separator that is outside braces and quotes.
func cutOutside(s string, separator byte) (before, after string) {
	depth, inWord := 0, false
	for i := 0; i < len(s); i++ {
		c := s[i]
		switch {
		case c == separator && depth == 0:
			return s[:i], s[i+1:]
		case c == '{':
			depth++
		case c == '}' && depth > 0:
			depth--
		case (c == '"' || c == '\'') && !inWord:
			_, n, _ := nexus.Unquote(s[i:]) // an unclosed quote takes the rest
			i += n - 1
		}
		inWord = c != '=' && c != '{' && c != ',' && (inWord || c > ' ')
	}
	return s, ""
}

func unquoteField(s string) string {
	s = strings.TrimSpace(s)
	if s != "" && (s[0] == '"' || s[0] == '\'') {
		if text, n, err := nexus.Unquote(s); err == nil && n == len(s) {
			return text
		}
	}
	return s
}

// appendAnnotations writes one comment in the style of BEAST.
func appendAnnotations(buf []byte, annotations []Annotation) []byte {
	if len(annotations) == 0 {
		return buf
	}
	buf = append(buf, '[', '&')
	for i, a := range annotations {
		if i > 0 {
			buf = append(buf, ',')
		}
		buf = appendField(buf, a.Key)
		if a.Value == "" {
			continue
		}
		buf = append(buf, '=')
		if value := commentSafe(a.Value); isList(value) {
			buf = append(buf, value...)
		} else {
			buf = appendField(buf, value)
		}
	}
	return append(buf, ']')
}

func appendField(buf []byte, s string) []byte {
	if s = commentSafe(s); needsQuotes(s) || strings.HasPrefix(s, "&") {
		return appendQuoted(buf, s, '"')
	}
	return append(buf, s...)
}

// isList reports whether s is in braces and would be read back as one value.
func isList(s string) bool {
	if s[0] != '{' || s[len(s)-1] != '}' {
		return false
	}
	first, _ := cutOutside(s+",", ',')
	return first == s
}

// commentSafe replaces what no quoting can protect inside a comment: line
// breaks, and square brackets that do not pair up.
func commentSafe(s string) string {
	if !strings.ContainsAny(s, "[]\r\n") {
		return s
	}
	if n, err := nexus.CommentLen("[" + s + "]"); err != nil || n != len(s)+2 {
		s = bracketsToParentheses.Replace(s)
	}
	return breaksToBlanks.Replace(s)
}

var (
	bracketsToParentheses = strings.NewReplacer("[", "(", "]", ")")
	breaksToBlanks        = strings.NewReplacer("\r", " ", "\n", " ")
)
