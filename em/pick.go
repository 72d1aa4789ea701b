package em

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/ramus-phylo/ramus/internal/parallel"
	"github.com/ramus-phylo/ramus/seq"
	"github.com/ramus-phylo/ramus/tkf"
)

// PickOptions tunes [PickPairs]. The zero value suits most data.
type PickOptions struct {
	// Alphabet is that of the sequences. nil means one guess for all of them,
	// and an error if that is protein while some family is plainly DNA.
	Alphabet *seq.Alphabet
	// MaxPairs is the most pairs to take from one family, so that a few large
	// families do not outweigh the rest. 0 means 100.
	MaxPairs int
	// Threads is the number of goroutines. 0 means one for each core.
	Threads int
}

// Picked is the outcome of [PickPairs].
type Picked struct {
	Pairs    []tkf.Pair // with names, and times of 0
	Alphabet *seq.Alphabet
	Families int      // that gave pairs
	Skipped  []string // names of the families that had no two sequences
}

// Composition returns how often each state occurs in the pairs.
func (p Picked) Composition() []float64 {
	if p.Alphabet == nil {
		return nil
	}
	counts := make([]float64, p.Alphabet.Size())
	for _, pair := range p.Pairs {
		for _, residues := range [2][]seq.Symbol{pair.X, pair.Y} {
			for _, s := range residues {
				if int(s) < len(counts) {
					counts[s]++
				}
			}
		}
	}
	return counts
}

// PickPairs chooses pairs of close relatives from each family, no sequence in
// more than one. It keeps only those, so the families may be a stream of any
// size. It is an error if there is no pair, or one past [tkf.MaxLength].
//
// It pairs the two sequences that share most of their short words, then the
// two closest of the rest, and so on. Where that gives too many pairs it keeps
// an even spread of them, since the very closest hold few events. Of a large
// family it compares an even sample, 512 sequences at a time. Nothing is
// random, and an alignment gives the same pairs as its bare sequences.
func PickPairs(ctx context.Context, families iter.Seq2[seq.Family, error], opt PickOptions) (Picked, error) {
	if opt.MaxPairs < 0 {
		return Picked{}, fmt.Errorf("em: MaxPairs %d must not be negative", opt.MaxPairs)
	}
	var picks []*familyPick
	var readErr error
	group, running := errgroup.WithContext(ctx)
	workers := parallel.Workers(opt.Threads, math.MaxInt)
	group.SetLimit(workers)
	for f, err := range families {
		if readErr = cmp.Or(err, ctx.Err()); readErr != nil || running.Err() != nil {
			break
		}
		pick := new(familyPick)
		picks = append(picks, pick)
		group.Go(func() error {
			*pick = pickFamily(f, opt)
			return pick.err
		})
	}
	_ = group.Wait() // the first family's error is reported, not the first to occur

	picked := Picked{Alphabet: opt.Alphabet}
	for _, pick := range picks {
		if pick.err != nil {
			return Picked{}, pick.err
		}
		if picked.Alphabet = cmp.Or(picked.Alphabet, pick.alphabet); picked.Alphabet != pick.alphabet {
			picked.Alphabet = seq.Protein // of which some short families looked like DNA
		}
	}
	if readErr != nil {
		return Picked{}, readErr
	}
	for _, pick := range picks {
		if opt.Alphabet == nil && picked.Alphabet == seq.Protein && mostlyBases(pick.kept.Rows) {
			return Picked{}, mixedAlphabets(pick.kept, picks)
		}
	}
	for _, pick := range picks {
		if err := picked.add(pick.kept); err != nil {
			return Picked{}, err
		}
		pick.kept = seq.Family{}
	}
	switch {
	case len(picks) == 0:
		return picked, errors.New("em: no families")
	case len(picked.Pairs) == 0:
		return picked, fmt.Errorf("em: no pairs: no family has two sequences, starting with %q", picked.Skipped[0])
	}
	return picked, nil
}

// mostlyBases reports whether rows are too long and too rich in all four bases
// to be protein.
func mostlyBases(rows []seq.Sequence) bool {
	var counts [256]int
	total := 0
	for _, row := range rows {
		total += len(row.Letters)
		for _, c := range []byte(strings.ToUpper(row.Letters)) {
			counts[c]++
		}
	}
	a, c, g, t := counts['A'], counts['C'], counts['G'], counts['T']+counts['U']
	return min(a, c, g, t) >= 10 && a+c+g+t+counts['N'] >= (total-counts['-']-counts['.'])*95/100
}

// mixedAlphabets names a family of DNA and the one that spoiled the guess.
func mixedAlphabets(dna seq.Family, picks []*familyPick) error {
	other := slices.IndexFunc(picks, func(p *familyPick) bool { return p.alphabet != seq.DNA })
	return fmt.Errorf("em: family %q looks like DNA, but family %q has letters that are not: mend it, leave it out or name the alphabet",
		dna.Name, picks[other].kept.Name)
}

// A familyPick keeps its rows as letters until the alphabet is settled.
type familyPick struct {
	kept     seq.Family // rows 2k and 2k+1 are a pair
	alphabet *seq.Alphabet
	err      error
}

func pickFamily(f seq.Family, opt PickOptions) familyPick {
	pick := familyPick{kept: seq.Family{Name: strings.Clone(f.Name)}, alphabet: opt.Alphabet}
	if pick.alphabet == nil {
		pick.alphabet = seq.GuessAlphabet(f)
	}
	residues, err := f.Residues(pick.alphabet)
	if err != nil {
		return familyPick{err: err}
	}
	for _, m := range closePairs(residues, pick.alphabet, cmp.Or(opt.MaxPairs, 100)) {
		x, y := f.Rows[m.x], f.Rows[m.y]
		pair := tkf.Pair{X: residues[m.x], Y: residues[m.y], Family: f.Name, XName: x.Name, YName: y.Name}
		if err := pair.Validate(); err != nil {
			return familyPick{err: err}
		}
		for _, row := range [2]seq.Sequence{x, y} {
			// Copies let the rest of the family be freed.
			letters := strings.ReplaceAll(row.Letters, "-", "")
			pick.kept.Rows = append(pick.kept.Rows, seq.Sequence{Name: strings.Clone(row.Name), Letters: strings.Clone(letters)})
		}
	}
	return pick
}

func (p *Picked) add(f seq.Family) error {
	if len(f.Rows) == 0 {
		p.Skipped = append(p.Skipped, f.Name)
		return nil
	}
	residues, err := f.Residues(p.Alphabet)
	if err != nil {
		return err
	}
	p.Families++
	for k := 0; k < len(residues); k += 2 {
		p.Pairs = append(p.Pairs, tkf.Pair{
			X: residues[k], Y: residues[k+1],
			Family: f.Name, XName: f.Rows[k].Name, YName: f.Rows[k+1].Name,
		})
	}
	return nil
}
