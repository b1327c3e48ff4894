/* Finds the object from which a call came, and binds that object's references as it deserves. */

/* Where one caller's calls go. Two callers can stand for each other if their reasons are equal. */
typedef struct {
  void *function;
  const char *objection;
} verdict;

static _Atomic int is_prepared;
static scope prepared[BACKENDS]; /* the files of each */

/* For code that has no old library of its width to stay with, the backend is opened before that
   code starts, since a constructor may keep the loader from its first call. */
static void prepare_for(const void *starting) {
  if (is_prepared || blockage->is_opening_backend) return;
  process all = this_process();
  const object *file = object_holding(&all, starting);
  int has_none = file && (defined_in(file, STAND_IN_MARK) || stated_bits_of(file));
  int is_wanted = has_none && !backend_objection(&all);
  free(all.objects);
  if (!is_wanted) return;
  const void *anchors[BACKENDS] = {0};
  for (unsigned route = 0; route < ROUTES; route++)
    if (!anchors[routes[route].backend])
      anchors[routes[route].backend] = loader_require(backend_of(route), "blasprobe_anchor");
  all = this_process(); /* kept, for the scopes */
  for (unsigned i = 0; i < BACKENDS; i++)
    if (anchors[i]) prepared[i] = closure_of(&all, object_holding(&all, anchors[i]));
  is_prepared = 1;
}

/* A route's function if it must be found without the loader, whose log `--report` reads. */
static void *prepared_target(unsigned route) {
  if (!is_prepared || blasprobe_slots[route] || !loader_is_blocked()) return 0;
  return first_in(&prepared[routes[route].backend], targets + routes[route].target);
}

/* Without the loader no library can be probed or opened. A call stays where it would have gone,
   unless that library is missing or has the wrong width. */
static verdict stay(const process *all, unsigned route, int stated_bits, const object *provider) {
  static _Atomic char is_recorded[ROUTES];
  if (!provider || stated_bits || defined_in(provider, STAND_IN_MARK)) {
    if (provider && is_prepared && !backend_objection(all) &&
        !abi_objection(all, &expectations[route], stated_bits, provider))
      return (verdict){start_of(route), 0};
    footing = LOCK_NEEDED;
    return (verdict){0};
  }
  if (!atomic_exchange(&is_recorded[route], 1)) record("constructor", symbol_of(route), provider);
  return (verdict){defined_in(provider, symbol_of(route)), "constructor"};
}

static verdict judge(const process *all, unsigned route, const object *caller,
                     const object *provider) {
  int stated_bits = stated_bits_of(caller);
  if (footing != LOCKED) return stay(all, route, stated_bits, provider);
  const char *symbol = symbol_of(route), *word = 0;
  /* With no library, the call can only have been meant for this one. */
  if (provider) word = abi_objection(all, &expectations[route], stated_bits, provider);
  if (!word) word = backend_objection(all);
  if (!word) {
    if (provider) note_old_library(all, route, provider, !stated_bits);
    return (verdict){start_of(route), 0};
  }
  if (!provider) stop(symbol, "and the backend cannot be used in this process");
  if (!caller || !defined_in(caller, symbol)) record(word, symbol, provider);
  return (verdict){defined_in(provider, symbol), word};
}

/* The verdict of some of the objects that refer to a name. */
typedef struct {
  verdict first;
  int is_split;
} vote;

static void cast(vote *votes, verdict one) {
  if (!votes->first.function) votes->first = one;
  const char *first = votes->first.objection;
  votes->is_split |= first && one.objection ? strcmp(first, one.objection) : first != one.objection;
}

/* One object's references to one name. */
typedef struct {
  const object *file;
  const char *symbol;
  const void *entry; /* to which the loader binds it */
  int is_there, is_bound, is_pending;
  void *function; /* to bind them to, or null only to look */
} references;

static void *visit(const char *name, const void *bound, void *context) {
  references *found = context;
  if (*name != *found->symbol || strcmp(name, found->symbol)) return 0;
  int is_bound = bound == found->entry;
  /* One that the loader has yet to bind leads into its own object. */
  int is_pending = segment_holding(found->file, bound) && bound != defined_in(found->file, name);
  found->is_there = 1, found->is_bound |= is_bound, found->is_pending |= is_pending;
  return is_bound || is_pending ? found->function : 0;
}

typedef struct {
  unsigned route;
  const void *return_address; /* or another address in the caller */
  const void *tag;            /* the stub through which it came, if not the entry */
  const void *original;       /* an address in the library that would serve it, if that is known */
  void *function;
  enum { THIS_CALL, THIS_CALLER, ANY_CALLER, ANY_CALLER_EVER } holds_for;
} decision;

static void decide_for_tag(const process *all, const object *self, decision *call, int is_nested) {
  const char *symbol = symbol_of(call->route);
  const object *caller = object_holding(all, call->return_address);
  call->function =
      judge(all, call->route, caller, provider_for(all, self, caller, symbol)).function;
  call->holds_for = ANY_CALLER_EVER;
  references found = {caller, symbol, call->tag, .function = call->function};
  if (caller && !is_nested) rebind(caller, visit, &found);
}

/* Without a tag, each object that refers to the name is judged, and is bound so that it does not
   come here again. This call is of the one to which it returns, or else of one that was bound here,
   and most likely of one that the former needs.
 */
static void decide_among(const process *all, const object *self, decision *call, int is_nested) {
  const char *symbol = symbol_of(call->route);
  const object *returning = object_holding(all, call->return_address), *front = all->objects;
  while (!defined_in(front, symbol)) front++;
  const object *common = stated_callers->path ? 0 : provider_at_start(all, self, symbol);
  verdict for_all = common ? judge(all, call->route, 0, common) : (verdict){0};
  scope near = returning && !common ? closure_of(all, returning) : (scope){0, 0};
  vote arriving_near = {0}, arriving = {0}, referring = {0};
  for (const object *file = all->objects; file < all->objects + all->count; file++) {
    references found = {file, symbol, defined_in(front, symbol)};
    rebind(file, visit, &found);
    int is_library = defined_in(file, symbol) || is_blas(file);
    if (common ? !found.is_bound : !found.is_there) continue;
    if (is_library && file != returning && !found.is_bound) continue;
    const object *provider = common ? common : provider_for(all, self, file, symbol);
    verdict own = common ? for_all : judge(all, call->route, file, provider);
    if (file == returning) call->function = own.function;
    if (found.is_bound && is_in(&near, file)) cast(&arriving_near, own);
    if (found.is_bound) cast(&arriving, own);
    cast(&referring, own);
    found.function = own.function;
    if (front == self && !is_nested) rebind(file, visit, &found);
  }
  free(near.objects);
  call->holds_for = common ? ANY_CALLER_EVER : referring.is_split ? THIS_CALLER : ANY_CALLER;
  if (common) call->function = for_all.function;
  /* Which of several callers it was matters more here, since each keeps its own library. */
  if (call->function || footing != LOCKED) return;
  vote *votes = arriving.first.function ? &arriving : &referring;
  if (arriving_near.first.function) votes = &arriving_near;
  if (votes->is_split)
    stop(symbol, "and it cannot be told for which of two libraries with different ABIs");
  call->function = votes->first.function;
  if (call->function) return;
  const object *provider = provider_for(all, self, returning, symbol);
  call->function = judge(all, call->route, returning, provider).function;
  call->holds_for = THIS_CALLER;
}

static int depth; /* of decisions: a probe or a constructor may itself call BLAS */

static void decide(void *context) {
  decision *call = context;
  note_lock_taken(0);
  process all = this_process();
  const object *self = object_holding(&all, generated);
  if (call->original) {
    const object *provider = object_holding(&all, call->original);
    call->function = (void *)call->original;
    if (provider && !probed && !judge(&all, call->route, 0, provider).objection)
      call->function = start_of(call->route);
    call->holds_for = probed ? THIS_CALL : ANY_CALLER_EVER;
  } else if (probed) {
    const char *symbol = symbol_of(call->route);
    const object *caller = object_holding(&all, call->return_address);
    if (!caller || caller == self) caller = object_holding(&all, probed->dynamic);
    const object *provider = provider_under(&all, caller, caller, symbol);
    if (!provider) provider = provider_for(&all, self, caller, symbol);
    call->function = provider ? defined_in(provider, symbol) : start_of(call->route);
    call->holds_for = THIS_CALL;
  } else {
    (call->tag ? decide_for_tag : decide_among)(&all, self, call, depth++);
    depth--;
  }
  free(all.objects);
}

/* Inside dl_iterate_phdr no object can be unmapped. Nothing is bound, so the next call asks again.
 */
static int decide_unlocked(struct dl_phdr_info *info, size_t size, void *context) {
  decision *call = context;
  process all = this_process();
  footing = UNLOCKED;
  if (call->original)
    stay(&all, call->route, 0, object_holding(&all, call->original));
  else
    (call->tag ? decide_for_tag : decide_among)(&all, object_holding(&all, generated), call, 1);
  if (footing == LOCK_NEEDED) call->function = 0;
  footing = LOCKED;
  free(all.objects);
  return 1;
}

static void settle(decision *call) {
  if (loader_is_blocked()) {
    call->function = (void *)call->original;
    if (!call->function) dl_iterate_phdr(decide_unlocked, call);
    call->holds_for = THIS_CALL;
    if (!call->function)
      dprintf(2, "blasprobe: a call to %s waits for a plug-in's constructor to return\n",
              symbol_of(call->route));
  }
  if (!call->function) with_loader_locked(decide, call);
}
