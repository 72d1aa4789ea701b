package em

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"

	"github.com/ramus-phylo/ramus/ctmc"
	"github.com/ramus-phylo/ramus/internal/errtext"
	"github.com/ramus-phylo/ramus/internal/fastcherries"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tree"
)

// CherryFamily is an aligned family, with its tree if it has one.
type CherryFamily struct {
	seq.Family
	// Tree has a tip for each row, or is nil. Its branch lengths, if it has
	// them, are in substitutions per site.
	Tree *tree.Tree
	// Source says where the family came from, for messages and the record.
	Source string
}

// A Cherry is two rows of an alignment, gaps included, and the time between them.
type Cherry struct {
	X, Y         []seq.Symbol
	XName, YName string
	Time         float64
}

// Cherries are the disjoint pairs of one family. A column of a pair has evolved
// for the pair's time multiplied by the column's rate.
type Cherries struct {
	Family string
	Pairs  []Cherry
	// Insert is nil, or marks the columns whose residues are not homologous.
	// They count as inserted or deleted, and never as matches.
	Insert []bool
	// Column j has the rate Rates[RateOf[j]]. If RateOf is nil, all have rate 1.
	Rates  []float64
	RateOf []uint8

	branches *drawnBranches // under the method Ancestors
}

// CherryMethod names a way to find cherries.
type CherryMethod string

// The ways to find cherries. With a tree, all of them take its pairs.
const (
	// FastCherries is as published (Prillo, Wu and Song 2024). It pairs rows by
	// splitting them again and again, and gives each column the most probable
	// of K rates from 1/K to K.
	FastCherries CherryMethod = "fastcherries"
	// Neighbors stops splitting at groups of 64 rows, and takes the cherries of
	// their neighbor-joining trees. It draws each column's rate from its
	// posterior, under discrete gamma rates with a shape fitted to the family.
	Neighbors CherryMethod = "neighbors"
	// Ancestors goes on from Neighbors to draw the ancestors of each tree from
	// their posterior, and counts the matches along every branch. Rounds of it
	// are stochastic EM for the likelihood on the trees.
	Ancestors CherryMethod = "ancestors"
)

// CherrySettings says how cherries are found. Counts can be added only if they
// were made with equal settings. The zero value suits most data.
type CherrySettings struct {
	// Model is the matrix under which times and rates are estimated. nil means
	// LG for proteins, HKY85 for DNA, GY94 for codons, and otherwise JC69.
	Model *ctmc.Model `json:"model"`
	// Seed and a family's letters decide all of that family's random choices.
	Seed uint64 `json:"seed"`
	// Rates is the number of rate classes, from 1 to 64. 0 means 4.
	Rates int `json:"rates"`
	// Method says how the rows are paired and the columns rated. "" means
	// [Neighbors].
	Method CherryMethod `json:"method"`
	// FitTimes takes only the pairs from a tree, and estimates their times. A
	// tree without branch lengths is always used so.
	FitTimes bool `json:"fit_times"`
	// DropInserts removes insert columns, and so hides the indels in them.
	DropInserts bool `json:"drop_inserts"`
}

// resolve fills in the defaults. The alphabet may be nil if there is a Model.
func (s CherrySettings) resolve(a *seq.Alphabet) (CherrySettings, error) {
	if s.Rates = cmp.Or(s.Rates, 4); s.Rates < 1 || s.Rates > fastcherries.MaxRates {
		return s, fmt.Errorf("em: %d rate classes; there can be 1 to %d", s.Rates, fastcherries.MaxRates)
	}
	var err error
	switch s.Method = cmp.Or(s.Method, Neighbors); {
	case !slices.Contains([]CherryMethod{FastCherries, Neighbors, Ancestors}, s.Method):
		err = fmt.Errorf("em: unknown method %q for cherries", s.Method)
	case s.Model != nil && a != nil && !a.Equal(s.Model.Alphabet()):
		err = fmt.Errorf("em: the sequences are %s, but the model is for %s", a, s.Model.Alphabet())
	case s.Model != nil && s.Model.MeanRate() == 0:
		err = errors.New("em: every rate of the model is 0")
	case s.Model != nil:
		s.Model = s.Model.Normalized()
	case a == nil:
		err = errors.New("em: finding cherries needs a model or an alphabet")
	case a.Equal(seq.Protein):
		s.Model = ctmc.LG()
	case a.Equal(seq.DNA):
		s.Model, err = ctmc.Named("HKY85", a)
	case a.IsCodon():
		s.Model, err = ctmc.Named("GY94", a)
	default:
		s.Model = ctmc.JC69(a)
	}
	return s, err
}

// A cherryFinder finds the cherries of one family after another. It holds
// scratch memory, so each goroutine needs its own.
type cherryFinder struct {
	settings CherrySettings
	tables   []*fastcherries.Table
	timer    *fastcherries.Timer[seq.Symbol]
}

// newCherryFinder returns a finder for families in the given alphabet, which may
// be nil if the settings have a Model.
func newCherryFinder(a *seq.Alphabet, settings CherrySettings) (*cherryFinder, error) {
	s, err := settings.resolve(a)
	if err != nil {
		return nil, err
	}
	f := cherryFinder{settings: s}
	m := fastcherries.Model{States: s.Model.Size(), Freqs: s.Model.Freqs(), Transition: s.Model.Transition, Times: cherryTimes()}
	if s.Method == FastCherries || s.Rates == 1 {
		f.tables = append(f.tables, fastcherries.NewTable(m, fastcherries.GeometricRates(s.Rates)))
		return f.clone(), nil
	}
	for _, shape := range []float64{200, 12, 4, 2, 1.2, 0.8, 0.55, 0.4, 0.28, 0.2} {
		rates, err := ctmc.GammaRates(shape, s.Rates)
		if err != nil {
			return nil, err
		}
		f.tables = append(f.tables, fastcherries.NewTable(m, rates))
	}
	return f.clone(), nil
}

// clone returns a finder for another goroutine, which shares f's tables.
func (f *cherryFinder) clone() *cherryFinder {
	return &cherryFinder{f.settings, f.tables, fastcherries.NewTimer[seq.Symbol](f.tables)}
}

// find pairs off the rows of a family and estimates the rate of each column.
func (f *cherryFinder) find(ctx context.Context, family CherryFamily, digest uint64) (Cherries, error) {
	found := Cherries{Family: family.Name}
	rows, insert, err := f.encode(family.Family)
	if err != nil {
		return found, err
	}
	homologous, states := withoutColumns(rows, insert), f.settings.Model.Size()
	if found.Insert = insert; f.settings.DropInserts {
		rows, found.Insert = homologous, nil
	}

	rng := rand.New(rand.NewPCG(f.settings.Seed, digest))
	var p pairing
	if family.Tree == nil {
		p, err = f.pairBySplitting(ctx, rng, homologous)
	} else if p, err = f.pairByTree(family, homologous); err != nil {
		err = fmt.Errorf("em: the tree of family %q: %w", family.Name, errtext.Bare(err))
	}
	if err != nil {
		return found, err
	}

	var compared [][2][]seq.Symbol
	var times []float64
	for i, pair := range p.pairs {
		if x, y := pair[0], pair[1]; overlap(homologous[x], homologous[y], states) {
			found.Pairs = append(found.Pairs, Cherry{X: rows[x], Y: rows[y], XName: family.Rows[x].Name, YName: family.Rows[y].Name})
			if compared = append(compared, [2][]seq.Symbol{homologous[x], homologous[y]}); p.times != nil {
				times = append(times, p.times[i])
			}
		}
	}
	if len(compared) == 0 {
		return found, nil
	}

	if f.timer.Load(compared, times); f.settings.Method == FastCherries {
		f.timer.Maximize(ctx, columnDiversity(homologous, states))
	} else {
		f.timer.Draw(ctx, rng)
	}
	estimated, rates, classes := f.timer.Result()
	if times == nil {
		times = estimated
	}
	for i, t := range times {
		found.Pairs[i].Time = t
	}
	found.Rates, found.RateOf = rates, withColumns(classes, found.Insert)
	if f.settings.Method == Ancestors {
		found.branches = f.drawBranches(ctx, rng, p, homologous)
	}
	return found, ctx.Err()
}

// encode returns a family's symbols, and which of their columns are inserts.
func (f *cherryFinder) encode(family seq.Family) (rows [][]seq.Symbol, insert []bool, err error) {
	alignment, err := family.Alignment()
	if err != nil {
		return nil, nil, err
	}
	a := f.settings.Model.Alphabet()
	if rows, err = alignment.Encode(a); err != nil || !slices.Contains(family.Insert, true) {
		return rows, nil, err
	}
	for letters := range slices.Chunk(family.Insert, a.Width()) {
		insert = append(insert, slices.Contains(letters, true))
	}
	return rows, insert, nil
}

// digestLetters identifies a family's data, whatever its format, names and case.
func digestLetters(f seq.Family) uint64 {
	h := sha256.New()
	var line []byte
	for _, row := range f.Rows {
		line = append(append(line[:0], row.Letters...), '\n')
		for i := range line {
			line[i] |= 'a' - 'A'
		}
		h.Write(line)
	}
	return binary.LittleEndian.Uint64(h.Sum(nil))
}

func withoutColumns(rows [][]seq.Symbol, drop []bool) [][]seq.Symbol {
	if drop == nil {
		return rows
	}
	var columns []int
	for j, dropped := range drop {
		if !dropped {
			columns = append(columns, j)
		}
	}
	kept := make([][]seq.Symbol, len(rows))
	for i, row := range rows {
		kept[i] = make([]seq.Symbol, len(columns))
		for k, j := range columns {
			kept[i][k] = row[j]
		}
	}
	return kept
}

// withColumns makes room among the classes for the columns that were dropped.
func withColumns(classes []uint8, dropped []bool) []uint8 {
	if dropped == nil {
		return classes
	}
	all := make([]uint8, len(dropped))
	for j := range all {
		if !dropped[j] {
			all[j], classes = classes[0], classes[1:]
		}
	}
	return all
}

func overlap(x, y []seq.Symbol, states int) bool {
	for j, a := range x {
		if int(max(a, y[j])) < states {
			return true
		}
	}
	return false
}

// columnDiversity counts the pairs of rows that differ in each column.
func columnDiversity(rows [][]seq.Symbol, states int) []float64 {
	diversity := make([]float64, len(rows[0]))
	seen := make([]int32, len(diversity)*(states+1)) // the last of a column is its total
	for _, row := range rows {
		for j, s := range row {
			if counts := seen[j*(states+1):]; int(s) < states {
				diversity[j] += float64(counts[states] - counts[s])
				counts[s]++
				counts[states]++
			}
		}
	}
	return diversity
}
