package layout

import (
	"embed"
	"encoding/json"
	"fmt"
	"regexp"
)

// Facts are numbers by name, in lower case: "g.goid" is a field's offset, "sizeof.g" a type's
// size and "const.gwaiting" a constant.
type Facts map[string]int64

// Absent stands for a field or constant that a release does not have.
const Absent = ^uint64(0)

// A Layout is Facts that have been checked for use.
type Layout struct {
	G struct {
		Size, Stack, Sched, SyscallSP, SyscallPC, Status, ID uint64
		WaitSince, WaitReason, GoPC, StartPC, Labels, Parent uint64
		TrackingSeq                                          uint64
	}
	Stack    struct{ Lo, Hi uint64 }
	Sched    struct{ SP, PC, LR, G uint64 }
	PollDesc struct{ FD, RG, WG, ReadDeadline, WriteDeadline uint64 }
	Status   struct{ Idle, Running, Syscall, Waiting, Dead, Copystack, Leaked, DeadExtra, Scan uint64 }
	// Defer is _defer, and First the field of g that starts the list of them.
	Defer struct{ First, SP, Func, Link uint64 }
	// Module is moduledata. Names, Units and PCTables came with Go 1.16, and FuncData with 1.18.
	Module struct{ Names, Units, Files, PCTables, Funcs, Index, MinPC, MaxPC, Text, FuncData, Next uint64 }
	// Types are the fields of moduledata that bound the type descriptors, and Data those that bound the variables with pointers.
	Types, Data Section
	// Func is _func. It has EntryOffset from Go 1.18, and an address in its place before.
	Func    struct{ EntryOffset, Name, ArgSize, SP, File, Line, PCDataCount, Unit, ID, FuncDataCount uint64 }
	Inlined struct{ Size, ID, Name, ParentPC uint64 }
	// PCData and FuncData are indexes into a function's tables.
	PCData   struct{ Inline, ArgLiveness, StackMap uint64 }
	FuncData struct{ Inline, Args, ArgLiveness, ArgPointers, LocalPointers, StackObjects, OpenDefers uint64 }
	// StackObject is stackObjectRecord, which has had Length since Go 1.17.
	StackObject struct{ Size, Offset, Length uint64 }
	WrapperID   uint64
	// Labels gives the size of pprof's label set in whichever form it has.
	Labels struct{ List, Map uint64 }
}

// A Section is the two fields of moduledata that bound a part of the program.
type Section struct{ Start, End uint64 }

// A binding fills one number of a Layout from the first of names that is known.
type binding struct {
	to       *uint64
	names    []string
	optional bool
}

func (l *Layout) bindings() []binding {
	need := func(to *uint64, names ...string) binding { return binding{to, names, false} }
	want := func(to *uint64, names ...string) binding { return binding{to, names, true} }
	return []binding{
		need(&l.G.Size, "sizeof.g"),
		need(&l.G.Stack, "g.stack"),
		need(&l.G.Sched, "g.sched"),
		need(&l.G.SyscallSP, "g.syscallsp"),
		need(&l.G.SyscallPC, "g.syscallpc"),
		need(&l.G.Status, "g.atomicstatus"),
		need(&l.G.ID, "g.goid"),
		need(&l.G.WaitSince, "g.waitsince"),
		need(&l.G.WaitReason, "g.waitreason"),
		need(&l.G.GoPC, "g.gopc"),
		need(&l.G.StartPC, "g.startpc"),
		need(&l.G.Labels, "g.labels"),
		want(&l.G.Parent, "g.parentgoid"),
		need(&l.Defer.First, "g._defer"),
		need(&l.Defer.SP, "_defer.sp"),
		need(&l.Defer.Func, "_defer.fn"),
		need(&l.Defer.Link, "_defer.link"),
		want(&l.G.TrackingSeq, "g.trackingseq"),
		need(&l.Stack.Lo, "stack.lo"),
		need(&l.Stack.Hi, "stack.hi"),
		need(&l.Sched.SP, "gobuf.sp"),
		need(&l.Sched.PC, "gobuf.pc"),
		need(&l.Sched.LR, "gobuf.lr"),
		need(&l.PollDesc.FD, "polldesc.fd"),
		need(&l.PollDesc.RG, "polldesc.rg"),
		need(&l.PollDesc.WG, "polldesc.wg"),
		need(&l.PollDesc.ReadDeadline, "polldesc.rd"),
		need(&l.PollDesc.WriteDeadline, "polldesc.wd"),
		need(&l.Sched.G, "gobuf.g"),
		need(&l.Status.Idle, "const.gidle"),
		need(&l.Status.Running, "const.grunning"),
		need(&l.Status.Syscall, "const.gsyscall"),
		need(&l.Status.Waiting, "const.gwaiting"),
		need(&l.Status.Dead, "const.gdead"),
		need(&l.Status.Copystack, "const.gcopystack"),
		want(&l.Status.Leaked, "const.gleaked"),
		want(&l.Status.DeadExtra, "const.gdeadextra"),
		need(&l.Status.Scan, "const.gscan"),
		want(&l.Module.Names, "moduledata.funcnametab"),
		want(&l.Module.Units, "moduledata.cutab"),
		need(&l.Module.Files, "moduledata.filetab"),
		want(&l.Module.PCTables, "moduledata.pctab"),
		need(&l.Module.Funcs, "moduledata.pclntable"),
		need(&l.Module.Index, "moduledata.ftab"),
		need(&l.Module.MinPC, "moduledata.minpc"),
		need(&l.Module.MaxPC, "moduledata.maxpc"),
		need(&l.Module.Text, "moduledata.text"),
		want(&l.Module.FuncData, "moduledata.gofunc"),
		need(&l.Module.Next, "moduledata.next"),
		need(&l.Types.Start, "moduledata.types"),
		need(&l.Types.End, "moduledata.etypes"),
		need(&l.Data.Start, "moduledata.data"),
		need(&l.Data.End, "moduledata.ebss"),
		want(&l.Func.EntryOffset, "_func.entryoff"),
		need(&l.Func.Name, "_func.nameoff"),
		need(&l.Func.ArgSize, "_func.args"),
		need(&l.Func.SP, "_func.pcsp"),
		need(&l.Func.File, "_func.pcfile"),
		need(&l.Func.Line, "_func.pcln"),
		need(&l.Func.PCDataCount, "_func.npcdata"),
		want(&l.Func.Unit, "_func.cuoffset"),
		need(&l.Func.ID, "_func.funcid"),
		need(&l.Func.FuncDataCount, "_func.nfuncdata"),
		need(&l.Inlined.Size, "sizeof.inlinedcall"),
		need(&l.Inlined.ID, "inlinedcall.funcid"),
		need(&l.Inlined.Name, "inlinedcall.nameoff", "inlinedcall.func_"),
		need(&l.Inlined.ParentPC, "inlinedcall.parentpc"),
		need(&l.PCData.Inline, "const.pcdatainltreeindex"),
		want(&l.PCData.ArgLiveness, "const.pcdataargliveindex"),
		need(&l.FuncData.Inline, "const.funcdatainltree"),
		want(&l.FuncData.Args, "const.funcdataarginfo"),
		want(&l.FuncData.ArgLiveness, "const.funcdataargliveinfo"),
		need(&l.PCData.StackMap, "const.pcdatastackmapindex"),
		need(&l.FuncData.ArgPointers, "const.funcdataargspointermaps"),
		need(&l.FuncData.LocalPointers, "const.funcdatalocalspointermaps"),
		need(&l.FuncData.StackObjects, "const.funcdatastackobjects"),
		want(&l.FuncData.OpenDefers, "const.funcdataopencodeddeferinfo"),
		need(&l.StackObject.Size, "sizeof.stackobjectrecord"),
		need(&l.StackObject.Offset, "stackobjectrecord.off"),
		want(&l.StackObject.Length, "stackobjectrecord.size"),
		need(&l.WrapperID, "const.funcidwrapper"),
		want(&l.Labels.List, "sizeof.labellist"),
		want(&l.Labels.Map, "sizeof.labelmap"),
	}
}

// maxValue bounds every number in a Layout, since facts may come from an untrusted binary.
const maxValue = 1 << 13

// New checks that facts has all that a Layout needs.
func New(facts Facts) (*Layout, error) {
	l := new(Layout)
	for _, b := range l.bindings() {
		*b.to = Absent
		for _, name := range b.names {
			if value, ok := facts[name]; ok {
				if value < 0 || value > maxValue {
					return nil, fmt.Errorf("%s is %d, which cannot be right", name, value)
				}
				*b.to = uint64(value)
				break
			}
		}
		if *b.to == Absent && !b.optional {
			return nil, fmt.Errorf("%s is missing", b.names[0])
		}
	}
	return l, nil
}

//go:embed releases
var releases embed.FS

var released = regexp.MustCompile(`^(go1\.\d+)(\.\d+([ -].*)?| .*)?$`)

// Release returns "go1.26" for a version such as "go1.26.8 X:boringcrypto", and nothing for a
// development build or a release candidate, whose layout may be that of no release.
func Release(version string) string {
	if match := released.FindStringSubmatch(version); match != nil {
		return match[1]
	}
	return ""
}

// Known returns the recorded facts for a version as runtime.Version spells it.
func Known(version string) (facts Facts, ok bool) {
	data, err := releases.ReadFile("releases/" + Release(version) + ".json")
	if err != nil || json.Unmarshal(data, &facts) != nil {
		return nil, false
	}
	return facts, true
}
