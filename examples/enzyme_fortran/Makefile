# make AD=/path/to/ad PLUGIN=/path/to/LLVMEnzyme-15.so
LLVM = 15
FLANG = flang-new-16
FLANG_LIBRARIES = /usr/lib/llvm-16/lib

fit: fit.f90
	$(FLANG) -S -emit-llvm $< -o fit.ll
	sed -i '/^attributes/s/memory([^)]*)//; /^!llvm.module.flags/d' fit.ll  # what LLVM 15 cannot read
	clang-$(LLVM) -O2 -Xclang -disable-llvm-passes -c -emit-llvm -I"$(AD)/include" \
	  "$(AD)/share/blasprobe/blasprobe_enzyme_fortran.c" -o wrappers.bc
	llvm-link-$(LLVM) -opaque-pointers fit.ll wrappers.bc -o whole.bc
	opt-$(LLVM) -load="$(PLUGIN)" -load-pass-plugin="$(PLUGIN)" whole.bc -o done.bc \
	  -passes='preserve-nvvm,internalize,default<O1>,enzyme' -internalize-public-api-list='_QQ*,*enzyme*'
	clang-$(LLVM) -O2 -Wno-override-module -c done.bc
	$(FLANG) done.o -o $@ -L$(FLANG_LIBRARIES) -L"$(AD)/lib" -Wl,-rpath,"$(AD)/lib" -lblasprobe_ad
