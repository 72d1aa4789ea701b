package indel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ramus-phylo/ramus/em"
	"github.com/ramus-phylo/ramus/seq"
)

// prepare fills in defaults, and finds bad input before the slow steps.
func (opt *ReconstructOptions) prepare(family seq.Family) (err error) {
	presence := PresenceOptions{Method: opt.Method, MaxIter: opt.MaxIter}
	if opt.Method == Beam {
		presence.Method = Gibbs
	}
	if err := presence.validate(); err != nil {
		return err
	}
	if opt.Realign = cmp.Or(opt.Realign, RealignAuto); !slices.Contains([]Realign{RealignAuto, RealignAlways, RealignNever}, opt.Realign) {
		return fmt.Errorf("indel: Realign must be auto, always or never, not %q", opt.Realign)
	}
	if err := opt.takeTrained(); err != nil {
		return err
	}
	if opt.Rates != nil {
		if err := opt.Rates.Validate(); err != nil {
			return err
		}
	}
	if opt.Progress == nil {
		opt.Progress = func(Step) {}
	}
	if opt.Model.Alphabet() == nil {
		alphabet := seq.GuessAlphabet(family)
		if opt.Model, err = em.ParseModel(DefaultAncestorModel(alphabet), em.ModelOptions{Alphabet: alphabet}); err != nil {
			return err
		}
	}
	switch {
	case len(family.Rows) == 0:
		return fmt.Errorf("indel: %w", seq.ErrNoSequences)
	case len(family.Rows) == 1:
		return errOneSequence
	case !slices.ContainsFunc(family.Rows, func(row seq.Sequence) bool { return !isEmpty(row) }):
		return errors.New("indel: every sequence is empty")
	}
	if i := slices.IndexFunc(family.Rows, isEmpty); i >= 0 && opt.Method == Beam {
		return fmt.Errorf("indel: sequence %q is empty, and the beam search would empty its ancestors; leave it out, or use another method", family.Rows[i].Name)
	}
	return opt.checkNames(family)
}

// takeTrained fills in Model and Rates from Trained.
func (opt *ReconstructOptions) takeTrained() (err error) {
	if opt.Trained == nil {
		return nil
	}
	sites := opt.Trained.Sites()
	held, err := em.FixedModel(opt.Trained.Name(), sites)
	if err != nil {
		return err
	}
	if a := opt.Model.Alphabet(); a == nil {
		opt.Model = held
	} else if !a.Equal(sites.Alphabet()) {
		return fmt.Errorf("indel: the trained model is for %s, but %s is for %s", sites.Alphabet(), opt.Model, a)
	}
	if m, ok := opt.Trained.(uniformModel); ok && opt.Rates == nil {
		rates := m.Rates()
		rates.Lambda, rates.Mu = rates.Lambda/sites.MeanRate(), rates.Mu/sites.MeanRate()
		opt.Rates = &rates
	}
	return nil
}

func isEmpty(row seq.Sequence) bool { return strings.TrimSuffix(row.Ungapped().Letters, "*") == "" }

// dropStopSigns puts a gap for the * that ends a translated gene. As an unknown
// residue it would make the ancestors one too long.
func (r *Reconstruction) dropStopSigns(rows []seq.Sequence) []seq.Sequence {
	rows, dropped := slices.Clone(rows), 0
	for k, row := range rows {
		if r.Alphabet.Equal(seq.Protein) && strings.HasSuffix(row.Ungapped().Letters, "*") {
			at := strings.LastIndexByte(row.Letters, '*')
			rows[k].Letters, dropped = row.Letters[:at]+"-"+row.Letters[at+1:], dropped+1
		}
	}
	if dropped > 0 {
		r.notef("A final stop sign (*) is no residue, and was dropped from %d of the sequences.", dropped)
	}
	return rows
}

func (opt *ReconstructOptions) checkNames(family seq.Family) error {
	names := seq.Alignment(family).Names()
	if opt.Tree != nil {
		if err := opt.Tree.Validate(); err != nil {
			return err
		}
		names = opt.Tree.TipNames()
	} else if i := slices.IndexFunc(family.Rows, isEmpty); i >= 0 {
		return fmt.Errorf("indel: sequence %q is empty, so it has no place in a tree; leave it out, or give a tree", names[i])
	}
	rowOfTip, err := seq.MatchNames(names, family.Rows)
	if err != nil {
		return err
	}
	opt.Outgroup = slices.Clone(opt.Outgroup)
	for i, name := range opt.Outgroup {
		if slices.Contains(names, name) {
			continue
		}
		tip := slices.IndexFunc(rowOfTip, func(row int) bool { return family.Rows[row].Name == name })
		if tip < 0 {
			return fmt.Errorf("indel: the outgroup %q is not among the sequences", name)
		}
		opt.Outgroup[i] = names[tip]
	}
	return nil
}

func (r *Reconstruction) align(ctx context.Context, family seq.Family, opt ReconstructOptions) error {
	for _, row := range family.Rows {
		if isEmpty(row) {
			r.warnf("%q is empty, and is taken to have lost every residue.", row.Name)
		}
	}
	gapless := !slices.ContainsFunc(family.Rows, func(row seq.Sequence) bool { return strings.Contains(row.Letters, "-") })
	family.Rows = r.dropStopSigns(family.Rows)
	switch {
	case opt.Realign == RealignNever:
		r.Alignment = seq.Alignment(family)
		return r.Alignment.Validate()
	case opt.Realign == RealignAlways:
		r.notef("The sequences were aligned anew.")
	case !family.Aligned():
		r.notef("The sequences differ in length, so they were aligned first.")
	case slices.Contains(family.Insert, true):
		r.notef("The alignment leaves its insertions unaligned, so the sequences were aligned anew.")
	case gapless && looksShifted(family.Rows, r.Alphabet):
		r.notef("The sequences have one length but do not line up, so they were aligned first.")
	default:
		if gapless {
			r.notef("The sequences have one length and no gaps, and were taken as aligned.")
		}
		r.Alignment = seq.Alignment(family)
		return r.Alignment.Validate()
	}
	aligned, err := Align(ctx, family.Rows, AlignOptions{Alphabet: r.Alphabet, Seed: opt.Seed, Threads: opt.Threads, Progress: opt.Progress})
	if err != nil {
		return err
	}
	if note := aligned.StrayWarning(); note != "" {
		r.warnf("%s", note)
	}
	r.Alignment = aligned.Alignment
	r.Alignment.Name = family.Name
	return nil
}

// looksShifted reports whether two neighboring rows, of one length and without
// gaps, share far more words at different places than chance would give.
func looksShifted(rows []seq.Sequence, a *seq.Alphabet) bool {
	length, letters := len(rows[0].Letters), a.Size()
	if a.IsCodon() {
		letters = seq.DNA.Size()
	}
	// Unrelated rows share a word of this size once in a hundred times.
	size := 1 + int(2*math.Log(10*float64(length))/math.Log(float64(letters)))
	for i := 1; i < len(rows); i++ {
		x, y := strings.ToUpper(rows[i-1].Letters), strings.ToUpper(rows[i].Letters)
		var places []int // of the words that differ
		words, shifted := map[string]bool{}, 0
		for at := 0; at+size <= min(len(x), len(y)); at++ {
			if x[at:at+size] != y[at:at+size] {
				places, words[x[at:at+size]] = append(places, at), true
			}
		}
		for _, at := range places {
			if word := y[at : at+size]; words[word] {
				words[word] = false // a repeat counts once
				shifted++
			}
		}
		if shifted >= max(5, length/100) {
			return true
		}
	}
	return false
}
