<!DOCTYPE node PUBLIC "-//freedesktop//DTD D-BUS Object Introspection 1.0//EN"
 "http://www.freedesktop.org/standards/dbus/1.0/introspect.dtd">
<!-- SPDX-License-Identifier: LGPL-2.1-or-later -->
<node>
  <!--
    org.croft.Snapshot1.Manager:
    @short_description: Keeps images, disks and saved memory

    At /org/croft/Snapshot1 on org.croft.Snapshot1, for root alone. Apart from images it is meant
    for croft-machined, which knows the owners.

    The store holds items, each in a folder of its own. An image is a raw disk with its kernel, or
    a qcow2 file over another image. A disk is a qcow2 file over a parent, which is an image or a
    sealed disk. No file names its parent. A memory item is a folder that croft-machined fills. An
    item stays while it has a name, a holder or a child.

    An item is described by id, kind (image, disk or memory), directory and createdAt (s), sealed (b) and
    diskUsed (x), and may have parent (s). Images and disks add size (x), image (s: the name that
    the nearest image had, or "unnamed"), chain (as): the item's own file, then each parent's, ending
    with the raw one; and imageFiles (x), how many of those are images'. A disk adds layer (b), whether SealLayer sealed it; layersUsed (x), the space of the layers directly beneath it; and
    parentSealed (b). A sealed memory item adds the properties (a{ss}) that it was sealed with.

    A container image's diskUsed includes the disks of its layers, which others may share. Its
    properties are layers (their number), config (JSON: the object "config" of its configuration)
    and, if it came with an OCI manifest, that manifest's digest.
  -->
  <interface name="org.croft.Snapshot1.Manager">
    <!--
      ImportImage:
      @name: A reference as Docker writes it. An image that has it already loses it.
      @archive: What croft-build-image or "docker save" wrote, an OCI archive, or a root tarball.
      @options: kernel (s): an image whose kernel the last three are to have, in place of their own
        or the default image's.
      @item: The image, with its name (s).

      Adds an image.
    -->
    <method name="ImportImage">
      <arg name="name" type="s" direction="in"/>
      <arg name="archive" type="h" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      FindLayers:
      @holder: Who holds the item.
      @scope: Whose layers to look among: 1 to 255 bytes. Scopes share only the kernel's disk.
      @diffIds: An image's layers, lowest first, each as sha256:HEX of the uncompressed tar.
      @item: The deepest image that has only the first of them. It is not fit to boot.
      @count: How many it has. With 0 it is the kernel's disk, which is made if need be.

      Says which layers an archive for AddImage may leave out, and keeps them until then.
    -->
    <method name="FindLayers">
      <arg name="holder" type="s" direction="in"/>
      <arg name="scope" type="s" direction="in"/>
      <arg name="diffIds" type="as" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
      <arg name="count" type="x" direction="out"/>
    </method>
    <!--
      AddImage:
      @holder: Who holds the image.
      @scope: As for FindLayers.
      @archive: As for ImportImage. Layers that the scope has must be listed, but may be left out.
      @options: maxBytes (x): fail with LimitReached if the new files would take more.
      @item: The image, which has no name.

      Adds an image that shares its layers within the scope. A container image gets the default
      image's kernel. If the scope has one with the same configuration and kernel, that is the
      result, with the properties that it has.
    -->
    <method name="AddImage">
      <arg name="holder" type="s" direction="in"/>
      <arg name="scope" type="s" direction="in"/>
      <arg name="archive" type="h" direction="in"/>
      <arg name="options" type="a{sv}" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      Measure:
      @ids: Items. Those that are gone are passed over.
      @bytes: The space that they and their ancestors take, each counted once.

      Measures what someone keeps. What ImportImage made and the kernels' disks are not counted.
    -->
    <method name="Measure">
      <arg name="ids" type="as" direction="in"/>
      <arg name="bytes" type="x" direction="out"/>
    </method>
    <!--
      ListImages:
      @items: The images that have names, each with its name (s).

      Lists the images.
    -->
    <method name="ListImages">
      <arg name="items" type="aa{sv}" direction="out"/>
    </method>
    <!--
      RemoveImage:
      @name: The image's name.

      Takes the name away. The files stay while anything is made from them.
    -->
    <method name="RemoveImage">
      <arg name="name" type="s" direction="in"/>
    </method>
    <!--
      Describe:
      @id: An item.
      @item: Its description.

      Describes an item.
    -->
    <method name="Describe">
      <arg name="id" type="s" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      GetBootFiles:
      @id: An image or a disk.
      @kernel: The path of its image's kernel.
      @initrd: The path of an initrd with that kernel's modules and the agent now installed.

      Gives what a cold boot needs.
    -->
    <method name="GetBootFiles">
      <arg name="id" type="s" direction="in"/>
      <arg name="kernel" type="s" direction="out"/>
      <arg name="initrd" type="s" direction="out"/>
    </method>
    <!--
      CreateDisk:
      @holder: Who holds the new disk.
      @parent: An image or a sealed disk.
      @size: In bytes, at least the parent's.
      @item: The new disk, which is durable.

      Makes a disk that reads as its parent does.
    -->
    <method name="CreateDisk">
      <arg name="holder" type="s" direction="in"/>
      <arg name="parent" type="s" direction="in"/>
      <arg name="size" type="x" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      CopyDisk:
      @source: A disk that nothing is writing to.
      @target: An unsealed disk with the same parent and size.

      Overwrites the target's file in place, without flushing it, so that a guest is paused briefly.
    -->
    <method name="CopyDisk">
      <arg name="source" type="s" direction="in"/>
      <arg name="target" type="s" direction="in"/>
    </method>
    <!--
      GrowDisk:
      @id: An unsealed disk that nothing has open.
      @size: In bytes, at least what it has.

      Makes a disk larger.
    -->
    <method name="GrowDisk">
      <arg name="id" type="s" direction="in"/>
      <arg name="size" type="x" direction="in"/>
    </method>
    <!--
      CreateMemory:
      @holder: Who holds the new item.
      @parent: The memory item that it records changes to, or "".
      @item: The new item, whose folder is empty.

      Makes a place for saved memory.
    -->
    <method name="CreateMemory">
      <arg name="holder" type="s" direction="in"/>
      <arg name="parent" type="s" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      Seal:
      @id: A disk or a memory item that nothing is writing to.
      @properties: Kept with a memory item.
      @item: Its description.

      Makes an item durable and read-only. A disk whose chain has grown long is merged with its
      sealed parents, so its parent and its file may change.
    -->
    <method name="Seal">
      <arg name="id" type="s" direction="in"/>
      <arg name="properties" type="a{ss}" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      CoverDisk:
      @holder: Who holds the new disk.
      @id: An unsealed disk, which may still be written.
      @item: The new disk, which is durable.

      Makes an empty disk over it, to take its place once SealLayer has been called.
    -->
    <method name="CoverDisk">
      <arg name="holder" type="s" direction="in"/>
      <arg name="id" type="s" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      SealLayer:
      @id: A disk that nothing has open for writing.

      Seals it as a layer. Any merge is done behind the reply, so a chain that was described earlier
      may name files that have gone since.
    -->
    <method name="SealLayer">
      <arg name="id" type="s" direction="in"/>
    </method>
    <!--
      MergeDisk:
      @id: An unsealed disk that nothing has open.

      Merges into it the layers directly beneath it that have no holder and no other child.
    -->
    <method name="MergeDisk">
      <arg name="id" type="s" direction="in"/>
    </method>
    <!--
      SetHolds:
      @prefix: The holders to change are those that start with this.
      @holds: All that they hold from now on: pairs of holder and item.

      Replaces holds in one step. Items that are gone are passed over. What nothing refers to any
      more is removed behind the reply.
    -->
    <method name="SetHolds">
      <arg name="prefix" type="s" direction="in"/>
      <arg name="holds" type="a(ss)" direction="in"/>
    </method>
    <!--
      Collect:
      @items: How many were removed.
      @bytes: The space that they took.

      Removes what nothing refers to, and what was left half made.
    -->
    <method name="Collect">
      <arg name="items" type="x" direction="out"/>
      <arg name="bytes" type="x" direction="out"/>
    </method>
    <!--
      Export:
      @disk: An image or a sealed disk.
      @memory: A sealed memory item without a parent, or "".
      @notes: The caller's own facts, which Import gives back.
      @archive: Where to write.

      Writes a self-contained archive: kernel, flattened disk, memory, checksums and this host's
      signature.
    -->
    <method name="Export">
      <arg name="disk" type="s" direction="in"/>
      <arg name="memory" type="s" direction="in"/>
      <arg name="notes" type="a{ss}" direction="in"/>
      <arg name="archive" type="h" direction="in"/>
    </method>
    <!--
      Import:
      @holder: Who holds the new items.
      @archive: What Export wrote, here or on another host.
      @trusted: Whether to keep memory that this host did not sign.
      @result: disk (s), an image without a name; notes (a{ss}); memory (s) if it was kept, or memoryDropped (b).

      Reads an archive. A damaged one leaves nothing behind.
    -->
    <method name="Import">
      <arg name="holder" type="s" direction="in"/>
      <arg name="archive" type="h" direction="in"/>
      <arg name="trusted" type="b" direction="in"/>
      <arg name="result" type="a{sv}" direction="out"/>
    </method>
    <!--
      ReadDisk:
      @id: A disk that nothing writes to until this returns.
      @operation: file.stat, file.read or archive.read; or root.read, which ignores the next two and
        gives a tar of the whole root, with devices and extended attributes and without the
        contents of /lib/modules.
      @path: As the guest would take it.
      @user: Whose home and folder a path that is not absolute starts at. Empty for the image's user.
      @stream: A socket that answers in the records of docs/channel.md, as the agent would.

      Reads files from a disk as it is now, in a throwaway process and without mounting it.
    -->
    <method name="ReadDisk">
      <arg name="id" type="s" direction="in"/>
      <arg name="operation" type="s" direction="in"/>
      <arg name="path" type="ay" direction="in"/>
      <arg name="user" type="s" direction="in"/>
      <arg name="stream" type="h" direction="out"/>
    </method>
    <!--
      NameImage:
      @name: A reference that no other image has, or "" for none.
      @id: An image, which loses any other name.

      Names an image that came from another host, or renames one.
    -->
    <method name="NameImage">
      <arg name="name" type="s" direction="in"/>
      <arg name="id" type="s" direction="in"/>
    </method>
    <!--
      HoldItem:
      @holder: Who holds it from now on, beside any others.
      @id: An item.
      @item: Its description.

      Keeps an item that nothing else may be keeping.
    -->
    <method name="HoldItem">
      <arg name="holder" type="s" direction="in"/>
      <arg name="id" type="s" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      WriteItem:
      @id: A sealed item, or a disk over a sealed parent. A write to it meanwhile fails the call.
      @stream: Where to write.
      @item: Its description, with the parent that the stream names.

      Writes one item for another host's store, without its name and its ancestors.
    -->
    <method name="WriteItem">
      <arg name="id" type="s" direction="in"/>
      <arg name="stream" type="h" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      OpenItem:
      @id: As for WriteItem.
      @item: As for WriteItem.
      @stream: A socket with what WriteItem writes. After a failure it ends early.

      Offers one item. It and its ancestors stay until the socket is closed.
    -->
    <method name="OpenItem">
      <arg name="id" type="s" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
      <arg name="stream" type="h" direction="out"/>
    </method>
    <!--
      ReadItem:
      @holder: Who holds the item.
      @id: The id that a sealed item has in the stream or, for an unsealed disk, a new one.
      @stream: What WriteItem wrote. The item's parent must be here.
      @item: The item, which is durable.

      Adds an item from another host. A stream that is damaged or cut short leaves nothing behind.
    -->
    <method name="ReadItem">
      <arg name="holder" type="s" direction="in"/>
      <arg name="id" type="s" direction="in"/>
      <arg name="stream" type="h" direction="in"/>
      <arg name="item" type="a{sv}" direction="out"/>
    </method>
    <!--
      SetClusterKey:
      @secret: What all hosts of a cluster know.

      Has Export sign memory so that Import keeps it on each of them.
    -->
    <method name="SetClusterKey">
      <arg name="secret" type="s" direction="in"/>
    </method>
    <!-- ImagesChanged: An image was added, replaced or removed. -->
    <signal name="ImagesChanged"/>
  </interface>
</node>
