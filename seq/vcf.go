package seq

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ramus-phylo/ramus/internal/textio"
)

// The columns of a VCF record.
const (
	vcfChrom = iota
	vcfPos
	_
	vcfRef
	vcfAlt
	_
	vcfFilter
	_
	vcfFormat
	vcfSamples
)

type vcfFile struct {
	*parser
	Variants
	region  Region
	names   []string // of all the samples in the file
	slot    []int    // by sample in the file: its index in Samples, or -1
	lengths map[string]int
	contigs map[string]string // those with records in the region, interned
	held    int               // bytes kept so far
	merged  int               // records joined to the one before

	// Until a record passes its filters, the others are kept in case none does.
	anyPassed   bool
	provisional int   // records kept on those terms
	deferred    error // the first fault in their calls
}

func (p *parser) vcf(opt VariantOptions, emit func(Variants) error) error {
	f := &vcfFile{parser: p, region: opt.Region, lengths: map[string]int{}, contigs: map[string]string{}}
	f.Name = p.stem
	if err := f.header(opt.Samples); err != nil {
		return err
	}
	for line, ok := p.nextText(); ok; line, ok = p.nextText() {
		if err := f.record(line); err != nil {
			return err
		}
		// Only what is kept counts towards the limit, and the line being read.
		p.EndRecord()
		if err := p.Charge(f.held); err != nil {
			return fmt.Errorf("%w; choose a region or fewer samples", err)
		}
	}
	if err := cmp.Or(p.Err(), f.deferred); err != nil {
		return err
	}
	if err := f.finish(); err != nil {
		return err
	}
	return emit(f.Variants)
}

var (
	contigID     = regexp.MustCompile(`[<,]\s*ID=([^,>]+)`)
	contigLength = regexp.MustCompile(`[<,]\s*length=(\d{1,15})\s*[,>]`)
)

func (f *vcfFile) header(samples []string) error {
	for line, ok := f.nextText(); ok; line, ok = f.nextText() {
		switch {
		case bytes.HasPrefix(line, []byte("#CHROM")):
			return f.sampleNames(line, samples)
		case line[0] != '#':
			return f.Errorf("", "a record comes before the #CHROM line")
		case bytes.HasPrefix(line, []byte("##contig=")):
			if id := contigID.FindSubmatch(line); id != nil {
				length := 0
				if m := contigLength.FindSubmatch(line); m != nil {
					length, _ = strconv.Atoi(string(m[1])) // the pattern admits only what fits
				}
				f.lengths[string(id[1])] = length
				if err := f.Charge(pieceCost); err != nil {
					return err
				}
			}
		}
	}
	return cmp.Or(f.Err(), f.Errorf("", "the header has no #CHROM line: %w", io.ErrUnexpectedEOF))
}

func (f *vcfFile) sampleNames(line []byte, samples []string) error {
	tabs := bytes.Count(line, []byte{'\t'})
	if err := f.Charge(tabs * rowCost); err != nil {
		return err
	}
	if tabs == 0 {
		return f.Errorf("", "the columns of a VCF must be separated by tabs")
	}
	columns := strings.Split(string(line), "\t")
	if len(columns) <= vcfSamples || columns[vcfFormat] != "FORMAT" {
		return f.Errorf("", "the VCF has no samples: FORMAT must be column %d, with their names after it", vcfFormat+1)
	}
	f.names = columns[vcfSamples:]
	if i := slices.Index(f.names, ""); i >= 0 {
		return f.Errorf("", "sample %d has no name", i+1)
	}
	chosen, err := choose(f.names, samples)
	if err != nil {
		return f.Errorf("", "%w", err)
	}
	f.Samples, f.slot = pick(f.names, chosen), slices.Repeat([]int{-1}, len(f.names))
	for i, j := range chosen {
		f.slot[j] = i
	}
	return nil
}

func (f *vcfFile) record(line []byte) error {
	if n := bytes.Count(line, []byte{'\t'}) + 1; n != vcfSamples+len(f.names) {
		return f.Errorf("", "%d tab-separated columns, but the #CHROM line has %d", n, vcfSamples+len(f.names))
	}
	column := bytes.SplitN(line, []byte{'\t'}, vcfSamples+1)
	position, err := strconv.Atoi(string(column[vcfPos]))
	if err != nil || position < 0 {
		return f.Errorf("", "POS must be a whole number, not %s", textio.Quote(column[vcfPos]))
	}
	passed := bytes.EqualFold(column[vcfFilter], []byte("PASS")) || string(column[vcfFilter]) == "."
	if passed && !f.anyPassed {
		f.held -= len(f.Sites) * (len(f.Samples) + rowCost)
		f.Skipped.Filtered, f.Sites, f.merged = f.provisional, nil, 0
		f.anyPassed, f.provisional, f.deferred = true, 0, nil
	}
	if f.region.Contig != "" && f.region.Contig != string(column[vcfChrom]) {
		f.Skipped.OutOfRegion++
		return nil
	}
	contig := f.contig(column[vcfChrom])
	if length := f.lengths[contig]; length > 0 && position > length+1 { // one past the end is a telomere
		return f.Errorf("", "position %d is beyond the length of %s in its ##contig line, %d", position, textio.Quote(contig), length)
	}
	bases, single := alleleBases(column[vcfRef], column[vcfAlt])
	switch {
	case !f.region.holds(position):
		f.Skipped.OutOfRegion++
	case !single:
		f.Skipped.NotSNP++
	case !passed && f.anyPassed:
		f.Skipped.Filtered++
	default:
		site := Site{Contig: contig, Position: position}
		if site.Calls, err = f.calls(site, bases, column[vcfFormat], column[vcfSamples]); err == nil {
			f.add(site, bases[0])
		}
		if !passed {
			f.provisional++
			f.deferred, err = cmp.Or(f.deferred, err), nil
		}
	}
	return err
}

func (f *vcfFile) contig(name []byte) string {
	contig, ok := f.contigs[string(name)]
	if !ok {
		contig = string(name)
		f.contigs[contig] = contig
		f.held += rowCost + len(contig)
	}
	return contig
}

var dnaCalls = callsByLetter(DNA)

// alleleBases returns the call for each allele number, and whether every allele
// is a single base. Those that stand for a deleted or unseen base are unknown.
func alleleBases(ref, alt []byte) (bases []byte, single bool) {
	if len(ref) != 1 || dnaCalls[ref[0]] == 0 || isGap(ref[0]) {
		return nil, false
	}
	bases = []byte{dnaCalls[ref[0]]}
	if string(alt) == "." {
		return bases, true
	}
	for allele := range bytes.SplitSeq(alt, []byte{','}) {
		switch {
		case string(allele) == "*", string(allele) == "<*>", string(allele) == "<NON_REF>":
			bases = append(bases, NoCall)
		case len(allele) == 1 && dnaCalls[allele[0]] != 0 && !isGap(allele[0]):
			bases = append(bases, dnaCalls[allele[0]])
		default:
			return nil, false
		}
	}
	return bases, true
}

// calls reads the sample columns, whose number has been checked.
func (f *vcfFile) calls(site Site, bases, format, columns []byte) ([]byte, error) {
	if string(format) != "GT" && !bytes.HasPrefix(format, []byte("GT:")) {
		return nil, f.Errorf("", "FORMAT must start with GT, but it is %s", textio.Quote(format))
	}
	calls := make([]byte, len(f.Samples))
	digits := byte(min(len(bases), 10))
	at := 0
	for sample, slot := range f.slot {
		// Nearly every call of a haploid file is one digit.
		if at+1 < len(columns) && columns[at+1] == '\t' && columns[at]-'0' < digits {
			if slot >= 0 {
				calls[slot] = bases[columns[at]-'0']
			}
			at += 2
			continue
		}
		field := columns[at:]
		if end := bytes.IndexByte(field, '\t'); end >= 0 {
			field = field[:end]
		}
		if at += len(field) + 1; slot < 0 {
			continue
		}
		var err error
		if calls[slot], err = haploidCall(field, bases); err != nil {
			genotype, _, _ := bytes.Cut(field, []byte{':'})
			return nil, f.Errorf(f.names[sample], "the call %s at position %d of %s %w", textio.Quote(genotype), site.Position, textio.Quote(site.Contig), err)
		}
	}
	return calls, nil
}

var (
	errHeterozygous = errors.New("is heterozygous, but the samples must be haploid; " +
		"split phased genotypes into one sample for each haplotype, or set such calls to missing")
	errGenotype = errors.New("is not a genotype of this record's alleles")
)

// haploidCall reads a genotype such as 1, 1/1, |1|1 or ./. from a sample's
// column. One that is partly missing is unknown.
func haploidCall(field, bases []byte) (byte, error) {
	at := 0
	if len(field) > 0 && (field[0] == '/' || field[0] == '|') {
		at++
	}
	for allele, missing := -1, false; ; at++ {
		start, n := at, 0
		for ; at < len(field) && field[at]-'0' <= 9 && n < len(bases); at++ {
			n = 10*n + int(field[at]-'0')
		}
		switch {
		case at == start && at < len(field) && field[at] == '.':
			at, missing = at+1, true
		case at == start || n >= len(bases):
			return 0, errGenotype
		case allele >= 0 && n != allele:
			return 0, errHeterozygous
		default:
			allele = n
		}
		switch {
		case at < len(field) && (field[at] == '/' || field[at] == '|'):
		case at < len(field) && field[at] != ':':
			return 0, errGenotype
		case missing:
			return NoCall, nil
		default:
			return bases[allele], nil
		}
	}
}

// add keeps a site. Tools split one with three alleles into two records, where
// REF means only "not this ALT"; left apart they would pass for two clean sites.
func (f *vcfFile) add(site Site, ref byte) {
	last := len(f.Sites) - 1
	if last < 0 || f.Sites[last].Position != site.Position || f.Sites[last].Contig != site.Contig {
		f.Sites = append(f.Sites, site)
		f.held += len(site.Calls) + rowCost
		return
	}
	f.merged++
	for i, call := range site.Calls {
		switch before := &f.Sites[last].Calls[i]; {
		case *before == ref, *before == NoCall && call != ref:
			*before = call
		case call != ref && call != NoCall && call != *before:
			*before = NoCall
		}
	}
}

// finish works out the length and the notes.
func (f *vcfFile) finish() error {
	contigs := slices.Sorted(maps.Keys(f.contigs))
	if _, declared := f.lengths[f.region.Contig]; f.region.Contig != "" && len(contigs) == 0 {
		if !declared {
			return f.ErrorfAt(0, "", "the contig %s of the region is not in the file", textio.Quote(f.region.Contig))
		}
		contigs = []string{f.region.Contig}
	}
	if len(contigs) == 0 && len(f.lengths) == 1 {
		contigs = slices.Collect(maps.Keys(f.lengths))
	}
	if len(contigs) > 1 && f.region != (Region{}) {
		return f.ErrorfAt(0, "", "the region %s must name one of the contigs: %s", f.region, someNames(contigs))
	}
	for _, contig := range contigs {
		length := f.lengths[contig]
		if length > 0 && f.region.Start > length {
			return f.ErrorfAt(0, "", "the region %s is beyond the length of %s, %d", f.region, textio.Quote(contig), length)
		}
		if f.region.size(length) == 0 {
			f.Length = 0
			break
		}
		f.Length += f.region.size(length)
	}
	f.noteSkipped("records")
	if f.provisional > 0 {
		f.Notes = append(f.Notes, `no record has the FILTER PASS or ".", so FILTER was taken for a label and ignored`)
	}
	if f.merged > 0 {
		f.Notes = append(f.Notes, fmt.Sprintf("records joined to another at the same position: %d", f.merged))
	}
	if len(contigs) > 1 {
		f.Notes = append(f.Notes, fmt.Sprintf("the records come from %d contigs (%s), which may not share one history; a region can choose one", len(contigs), someNames(contigs)))
	}
	return nil
}
