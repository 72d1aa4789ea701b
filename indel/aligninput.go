package indel

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/ramus-phylo/ramus/internal/msa"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// alignInput holds the rows that are to be aligned, and the distinct sequences
// among them. Those are sorted, so the order of the rows does not matter.
type alignInput struct {
	rows     []seq.Sequence
	alphabet *seq.Alphabet
	which    []int // the distinct sequence of each row, or -1 if it is empty
	distinct [][]seq.Symbol
	names    []string // of a row with each
	residues int      // in distinct
}

func newAlignInput(rows []seq.Sequence, opt AlignOptions) (*alignInput, error) {
	in, family := &alignInput{rows: rows, alphabet: opt.Alphabet}, seq.Family{Rows: rows}
	if opt.Model != nil {
		in.alphabet = opt.Model.Alphabet()
	} else if in.alphabet == nil {
		in.alphabet = seq.GuessAlphabet(family)
	}
	if len(rows) == 0 {
		return nil, fmt.Errorf("indel: %w", seq.ErrNoSequences)
	}
	// Every base is also the letter of an amino acid, so nothing later would fail.
	if opt.Model != nil && opt.Alphabet == nil && in.alphabet.Equal(seq.Protein) && seq.GuessAlphabet(family).Equal(seq.DNA) {
		return nil, errors.New("indel: the model is for proteins, but the sequences look like DNA; if they are proteins, name that alphabet")
	}
	symbols, err := family.Residues(in.alphabet)
	if err != nil {
		return nil, err
	}
	var order []int
	for k, s := range symbols {
		if len(s) > tkf.MaxLength {
			return nil, fmt.Errorf("indel: sequence %q has %d residues, and the limit is %d", rows[k].Name, len(s), tkf.MaxLength)
		}
		if len(s) > 0 {
			order = append(order, k)
		}
	}
	if len(order) == 0 {
		return nil, errors.New("indel: every sequence is empty")
	}
	slices.SortFunc(order, func(a, b int) int { return slices.Compare(symbols[a], symbols[b]) })
	in.which = slices.Repeat([]int{-1}, len(rows))
	for place, k := range order {
		if place == 0 || !slices.Equal(symbols[k], symbols[order[place-1]]) {
			in.distinct, in.names = append(in.distinct, symbols[k]), append(in.names, rows[k].Name)
			in.residues += len(symbols[k])
		}
		in.which[k] = len(in.distinct) - 1
	}
	if len(in.distinct) > MaxAlignSequences || in.residues > MaxAlignResidues {
		return nil, fmt.Errorf("indel: there are %d distinct sequences with %d residues, and the limits are %d and %d",
			len(in.distinct), in.residues, MaxAlignSequences, MaxAlignResidues)
	}
	return in, nil
}

// spell puts the rows' own letters into the columns of a.
func (in *alignInput) spell(a *msa.Alignment) (seq.Alignment, []float64) {
	width, columns := in.alphabet.Width(), a.Columns()
	aligned := seq.Alignment{Rows: slices.Clone(in.rows)}
	for k, row := range in.rows {
		gapped := bytes.Repeat([]byte{'-'}, a.Width()*width)
		if x := in.which[k]; x >= 0 {
			letters := row.Ungapped().Letters
			for i, c := range columns[x] {
				copy(gapped[int(c)*width:], letters[i*width:][:width])
			}
		}
		aligned.Rows[k].Letters = string(gapped)
	}
	confidence := make([]float64, 0, a.Width()*width)
	for _, c := range a.Confidence() {
		for range width {
			confidence = append(confidence, c)
		}
	}
	return aligned, confidence
}

// translated returns the distinct sequences, as proteins if they are codons.
func (in *alignInput) translated() (*seq.Alphabet, [][]seq.Symbol) {
	if !in.alphabet.IsCodon() {
		return in.alphabet, in.distinct
	}
	proteins := make([][]seq.Symbol, len(in.distinct))
	for x, codons := range in.distinct {
		for _, codon := range codons {
			proteins[x] = append(proteins[x], in.alphabet.Translate(codon))
		}
	}
	return seq.Protein, proteins
}
