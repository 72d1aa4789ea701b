package geneflow

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/ramus-phylo/ramus/internal/nexus"
	"github.com/ramus-phylo/ramus/internal/textio"
)

// Taxa names the tips to use. In a name, _ and a blank match each other.
type Taxa struct {
	Triplet  [3]string // A, B and C of the species tree ((A,B),C)
	Outgroup []string  // at least one
	Other    []string  // species that branch off between the triplet and the outgroup
}

// ReadTaxa reads aphid's taxon file:
//
//	triplet: human, chimpanzee, gorilla
//	outgroup: macaque, baboon
//	other: orangutan   # this line is optional
//
// Words are separated by blanks and any of : = , and ;.
func ReadTaxa(r io.Reader) (Taxa, error) {
	lines := newLines(r, maxSettings)
	lists := map[string][]string{}
	for lines.Next() {
		words := splitWords(string(lines.Bytes()))
		if len(words) == 0 {
			continue
		}
		key := strings.ToLower(words[0])
		_, repeated := lists[key]
		switch {
		case !slices.Contains(taxonKeys, key):
			return Taxa{}, lines.Errorf("", "a line of the taxon file begins with triplet, outgroup or other, not %s", textio.Quote(words[0]))
		case repeated:
			return Taxa{}, lines.Errorf("", "a second %s line", key)
		case key == "triplet" && len(words) != 4:
			return Taxa{}, lines.Errorf("", "the triplet has %d names, not 3 (write a blank in a name as _)", len(words)-1)
		}
		lists[key] = words[1:]
	}
	if err := lines.Err(); err != nil {
		return Taxa{}, err
	}
	if lists["triplet"] == nil {
		return Taxa{}, lines.ErrorfAt(0, "", `there is no line "triplet: A, B, C"`)
	}
	taxa := Taxa{Triplet: [3]string(lists["triplet"]), Outgroup: lists["outgroup"], Other: lists["other"]}
	if _, err := taxa.index(); err != nil {
		return Taxa{}, lines.ErrorfAt(0, "", "%w", err)
	}
	return taxa, nil
}

// WriteTaxa writes the file that [ReadTaxa] reads.
func WriteTaxa(w io.Writer, t Taxa) error {
	var text strings.Builder
	for i, names := range [][]string{t.Triplet[:], t.Outgroup, t.Other} {
		words := make([]string, len(names))
		for j, name := range names {
			if words[j] = strings.ReplaceAll(name, " ", "_"); !slices.Equal(splitWords(words[j]), words[j:j+1]) {
				return fmt.Errorf("geneflow: the name %s cannot stand in a taxon file", textio.Quote(name))
			}
		}
		if len(words) > 0 {
			fmt.Fprintf(&text, "%s: %s\n", taxonKeys[i], strings.Join(words, ", "))
		}
	}
	_, err := io.WriteString(w, text.String())
	return err
}

var taxonKeys = []string{"triplet", "outgroup", "other"}

// splitWords splits a line of a taxon or control file, less its comment.
func splitWords(line string) []string {
	words := strings.FieldsFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(`:=,;"`, r) })
	if i := slices.IndexFunc(words, func(w string) bool { return w[0] == '#' }); i >= 0 {
		return words[:i]
	}
	return words
}

// names lists the triplet, the outgroup and the others, in that order.
func (t Taxa) names() []string { return slices.Concat(t.Triplet[:], t.Outgroup, t.Other) }

// index maps the key of each name to its place in names.
func (t Taxa) index() (map[string]int, error) {
	if len(t.Outgroup) == 0 {
		return nil, errors.New("no outgroup species is named")
	}
	index := map[string]int{}
	for i, name := range t.names() {
		if name == "" {
			return nil, errors.New("a species has an empty name")
		}
		if _, repeated := index[nexus.TaxonKey(name)]; repeated {
			return nil, fmt.Errorf("species %s is named twice", textio.Quote(name))
		}
		index[nexus.TaxonKey(name)] = i
	}
	return index, nil
}
