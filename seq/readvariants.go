package seq

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// VariantOptions tunes [ReadVariants]. The zero value reads a whole file.
//
// For a VCF, MaxBytes limits the calls that are kept, at one byte each and 256
// bytes a site, so a file of any size can be read a region or a few samples at a
// time. AllowDuplicates does not apply, since samples are looked up by name.
type VariantOptions struct {
	ReadOptions

	Samples []string // the samples to keep, in this order; nil keeps all
	Region  Region   // the positions or columns to keep; ms has none

	// Replicate is the number, from 1, of the ms replicate or the alignment for
	// [ReadVariants] to return. With 0 the file must hold exactly one.
	Replicate int
}

// ReadVariants reads the variable sites of haploid samples from a VCF, from the
// output of ms, or from a DNA or 0/1 alignment. It recognizes the format from
// the content. Faults of the file give a [*ParseError].
//
// From a VCF it takes the GT of single-base records whose FILTER is PASS or ".".
// If no record has either, FILTER is taken for a mere label and all are kept.
// Calls such as 1/1 count as haploid, and a heterozygous call is an error. A
// missing call and the * allele give [NoCall]. Adjacent records at one position
// become one site.
//
// The samples of ms are named "1", "2" and so on, as in its trees.
func ReadVariants(r io.Reader, opt VariantOptions) (Variants, error) {
	var only Variants
	count := 0
	for v, err := range ScanVariants(r, opt) {
		if err != nil {
			return Variants{}, err
		}
		if count++; count == opt.Replicate {
			return v, nil
		}
		if count > 1 && opt.Replicate == 0 {
			return Variants{}, fileError(opt.Name, errors.New("the file holds more than one replicate or alignment; choose one by its number"))
		}
		only = v
	}
	if opt.Replicate != 0 {
		return Variants{}, fileError(opt.Name, fmt.Errorf("there is no replicate %d: the file holds %d", opt.Replicate, count))
	}
	return only, nil
}

// ScanVariants is like [ReadVariants], but returns each replicate or alignment of
// the file in turn. The first error ends the iteration.
func ScanVariants(r io.Reader, opt VariantOptions) iter.Seq2[Variants, error] {
	opt.AllowDuplicates = false
	return stream(r, opt.ReadOptions, func(p *parser, yield func(Variants) error) error {
		if err := opt.Region.validate(); err != nil {
			return err
		}
		emit := func(v Variants) error {
			v.Format = p.format
			return yield(v)
		}
		switch p.format {
		case VCF:
			return p.vcf(opt, emit)
		case MS:
			return p.ms(opt, emit)
		}
		return p.families(func(f Family) error {
			v, err := Alignment(f).variants(opt.Samples, opt.Region)
			if err != nil {
				return fileError(opt.Name, err)
			}
			return emit(v)
		})
	})
}

// ReadNames reads a list of names, one on each line, as for
// [VariantOptions].Samples. Blanks around a name and blank lines are ignored.
// The file's name is for errors.
func ReadNames(r io.Reader, file string) ([]string, error) {
	p := &parser{Lines: textio.NewLines(r, "seq", file)}
	var names []string
	seen := nameLines{}
	for line, ok := p.nextText(); ok; line, ok = p.nextText() {
		name := string(line)
		if err := p.claim(seen, name, p.Number()); err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	if err := p.Err(); err != nil {
		return nil, err
	}
	if names == nil {
		return nil, fileError(file, errors.New("the list of names is empty"))
	}
	return names, nil
}
