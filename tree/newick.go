package tree

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
)

// WriteNewick writes t on one line. Lengths read back exactly, names are quoted
// only where they must be, and annotations stand before the colon. [&R] or [&U]
// is written only if the shape of the root would suggest the opposite.
func WriteNewick(w io.Writer, t *Tree) error {
	if err := t.checkWritable(); err != nil {
		return err
	}
	if _, err := io.WriteString(w, t.String()+"\n"); err != nil {
		return fmt.Errorf("tree: %w", err)
	}
	return nil
}

// String returns t in Newick, as [WriteNewick] does, without the line break.
func (t *Tree) String() string {
	if err := t.Validate(); err != nil {
		return "<" + err.Error() + ">"
	}
	var buf []byte
	if t.IsRooted() != (len(t.Nodes[t.Root].Children) < 3) {
		buf = t.appendRooting(buf)
	}
	return string(t.appendNewick(buf, func(buf []byte, v int) []byte {
		if label := t.Nodes[v].Label; v != t.Root {
			return appendName(buf, label, "")
		} else if label != "" {
			return appendName(buf, label, reservedFirst+"\xef\xfe\xff") // nor may it pass for a byte order mark
		}
		return append(buf, "''"...)
	}))
}

func (t *Tree) checkWritable() error {
	if err := t.Validate(); err != nil {
		return err
	}
	for v := range t.Nodes {
		if err := checkOneLine(t.Nodes[v].Label); err != nil {
			return err
		}
	}
	return nil
}

func checkOneLine(name string) error {
	if strings.ContainsAny(name, "\r\n") {
		return fmt.Errorf("tree: the name %q holds a line break, which a tree file cannot keep", name)
	}
	return nil
}

func (t *Tree) appendRooting(buf []byte) []byte {
	if t.IsRooted() {
		return append(buf, "[&R] "...)
	}
	return append(buf, "[&U] "...)
}

// appendNewick writes t up to its semicolon, leaving tip labels to appendTip.
func (t *Tree) appendNewick(buf []byte, appendTip func(buf []byte, v int) []byte) []byte {
	type frame struct{ node, written int }
	stack := append(make([]frame, 0, 32), frame{node: t.Root})
	for len(stack) > 0 {
		top := &stack[len(stack)-1]
		node := &t.Nodes[top.node]
		switch {
		case node.IsTip():
			buf = appendTip(buf, top.node)
		case top.written == len(node.Children):
			buf = appendName(append(buf, ')'), node.Label, reservedFirst)
		default:
			if top.written == 0 {
				buf = append(buf, '(')
			} else {
				buf = append(buf, ',')
			}
			child := node.Children[top.written]
			top.written++
			stack = append(stack, frame{node: child})
			continue
		}
		buf = appendAnnotations(buf, node.Annotations)
		if node.HasLength {
			buf = strconv.AppendFloat(append(buf, ':'), node.Length, 'g', -1, 64)
		}
		stack = stack[:len(stack)-1]
	}
	return append(buf, ';')
}

// reservedFirst holds the characters that, at the start of an inner label or of
// a file, would be taken for a PAML mark or another format.
const reservedFirst = "#$>*"

// appendName writes name bare if it can, and if its first byte is not reserved.
// Needless quotes do harm: IQ-TREE and ape take them for part of the name.
func appendName(buf []byte, name, reserved string) []byte {
	if needsQuotes(name) || name != "" && strings.IndexByte(reserved, name[0]) >= 0 {
		return appendQuoted(buf, breaksToBlanks.Replace(name), '\'')
	}
	return append(buf, name...)
}

func needsQuotes(name string) bool { return strings.ContainsFunc(name, isSpecial) }

func isSpecial(r rune) bool {
	switch r {
	case '(', ')', '[', ']', '{', '}', '\'', '"', ':', ';', ',', '=', '\\':
		return true
	}
	return r <= ' ' || r > unicode.MaxASCII && unicode.IsSpace(r)
}

func appendQuoted(buf []byte, s string, quote byte) []byte {
	buf = append(buf, quote)
	for i := range len(s) {
		if s[i] == quote {
			buf = append(buf, quote)
		}
		buf = append(buf, s[i])
	}
	return append(buf, quote)
}
