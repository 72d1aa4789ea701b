package tree

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// indexNames maps each name to its position, and refuses a repeated one. what
// says in the plural what is named.
func indexNames(names []string, what string) (map[string]int, error) {
	index := make(map[string]int, len(names))
	for i, name := range names {
		if first, ok := index[name]; ok {
			return nil, fmt.Errorf("tree: %s %d and %d are both named %q", what, first+1, i+1, name)
		}
		index[name] = i
	}
	return index, nil
}

// TipIndex maps each tip's name to its node. A repeated name is an error.
func (t *Tree) TipIndex() (map[string]int, error) {
	if err := t.Validate(); err != nil {
		return nil, err
	}
	index, err := indexNames(t.TipNames(), "tips")
	if err != nil {
		return nil, err
	}
	for _, v := range t.Tips() {
		index[t.Nodes[v].Label] = v
	}
	return index, nil
}

func listNames(names []string) string {
	const most = 10
	var quoted []string
	for _, name := range names[:min(most, len(names))] {
		quoted = append(quoted, strconv.Quote(name))
	}
	if len(names) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(names)-most))
	}
	return strings.Join(quoted, ", ")
}

// FragileNames returns the names that other programs mangle however they are
// quoted, so that a caller can warn about them. ape's read.nexus drops ' and ,
// and stops at [ and ; while TreeAnnotator fails on a comma. [PlainNames] gives
// substitutes.
func FragileNames(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !strings.ContainsAny(name, "',[;") })
}

// PlainNames returns a substitute for each name that needs no quotes in any tree
// file. A name that is already plain is kept. In the others each run of blanks
// and punctuation becomes _, and _2, _3, ... is added where that name is taken.
// Save the two lists side by side to map the names back.
func PlainNames(names []string) []string {
	plain := slices.Clone(names)
	taken := make(map[string]bool, len(names))
	for _, name := range names {
		taken[name] = true
	}
	last := make(map[string]int) // the last suffix given to each stem
	for i, name := range names {
		if name != "" && !needsQuotes(name) {
			continue
		}
		stem := strings.Join(strings.FieldsFunc(name, isSpecial), "_")
		if stem == "" {
			stem = "taxon"
		}
		for plain[i] = stem; taken[plain[i]]; {
			last[stem] = max(last[stem], 1) + 1
			plain[i] = stem + "_" + strconv.Itoa(last[stem])
		}
		taken[plain[i]] = true
	}
	return plain
}

// LabelInner gives every inner node a name that no other node has, in place.
// Nodes without a label become prefix1, prefix2, ... in preorder, passing over
// names in use. Labels that are already unique are kept. A repeated label is
// kept behind the new name, as in N3/100; and if support values repeat, all of
// them are treated so.
func (t *Tree) LabelInner(prefix string) {
	uses := make(map[string]int, len(t.Nodes))
	for v := range t.Nodes {
		uses[t.Nodes[v].Label]++
	}
	repeatedSupport := slices.ContainsFunc(t.Nodes, func(n Node) bool {
		return !n.IsTip() && uses[n.Label] > 1 && isSupport(n.Label)
	})
	number := 0
	for _, v := range t.Preorder() {
		node := &t.Nodes[v]
		usable := node.Label != "" && uses[node.Label] == 1 && (!repeatedSupport || !isSupport(node.Label))
		if node.IsTip() || usable {
			continue
		}
		suffix := ""
		if node.Label != "" {
			suffix = "/" + node.Label
		}
		for {
			number++
			node.Label = prefix + strconv.Itoa(number) + suffix
			if uses[node.Label] == 0 {
				break
			}
		}
	}
}
